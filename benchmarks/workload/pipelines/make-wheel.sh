#!/usr/bin/env bash
# Build and repair one Python's wheel on the installed core.
set -euo pipefail
lane=$PWD/out/$1
rm -rf "$lane"
CMAKE_PREFIX_PATH=$PWD/out/install uv build python --wheel --no-build-isolation \
  --python "$TOOLS/build-$1/bin/python" --out-dir "$lane/raw"
LD_LIBRARY_PATH=$PWD/out/install/lib auditwheel repair --wheel-dir "$lane" "$lane"/raw/*.whl
