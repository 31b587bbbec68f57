#!/usr/bin/env bash
# Tuned by hand: the core once, uv, environments that are made beforehand, and two lanes.
set -euo pipefail
cmake --preset main
cmake --build build --parallel 2
ctest --test-dir build
cmake --install build --prefix out/install
tar -czf out/work.tar.gz -C out install
printf '%s\n' $PYTHONS | xargs -P 2 -n 1 sh -c 'pipelines/make-wheel.sh $0 && pipelines/test-wheel.sh $0'
