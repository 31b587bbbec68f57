#!/usr/bin/env bash
# Test one Python's wheel in a new environment, which borrows a pytest that is already compiled.
set -euo pipefail
lane=$PWD/out/$1
uv venv --clear --python "python$1" "$lane/venv"
uv pip install --no-index --python "$lane/venv" "$lane"/*.whl
PYTHONPATH=$TOOLS/test-$1/lib/python$1/site-packages "$lane/venv/bin/python" -m pytest python/tests
