#!/usr/bin/env bash
# What pipelines do today. Each `pip wheel` compiles the core again.
set -euo pipefail
cmake --preset main
cmake --build build
ctest --test-dir build
cmake --install build --prefix out/install
tar -czf out/work.tar.gz -C out install
for version in $PYTHONS; do
  lane=$PWD/out/$version
  rm -rf "$lane"
  "python$version" -m venv "$lane/venv"
  "$lane/venv/bin/pip" wheel ./python --wheel-dir "$lane/raw" --config-settings "build-dir=$lane/build"
  LD_LIBRARY_PATH=$lane/build/core auditwheel repair --wheel-dir "$lane" "$lane"/raw/*.whl
  "$lane/venv/bin/pip" install "$lane"/*.whl pytest
  "$lane/venv/bin/pytest" python/tests
done
