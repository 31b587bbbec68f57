# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: CI
on:
  push:
    branches: [main, "rel-*"]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
concurrency:
  group: shipway-ci-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash

jobs:
  build:
    name: build ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - target: macos_arm64
            runner: macos-15
    steps:
      - name: Check out
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Set up Python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.12"
      - name: Install Shipway
        run: python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'
      - name: Restore Shipway's cache
        if: runner.environment == 'github-hosted'
        uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          key: shipway-build-${{ matrix.target }}-${{ hashFiles('shipway.lock') }}
          path: |-
            ~/.cache/shipway
            ~/Library/Caches/shipway
            ~/AppData/Local/shipway/Cache
      - name: Restore earlier results
        if: runner.environment == 'github-hosted'
        uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          key: shipway-results-${{ matrix.target }}@${{ github.sha }}
          path: ${{ runner.temp }}/shipway-results
          restore-keys: shipway-results-${{ matrix.target }}@
      - name: Build and test
        run: nox -s "$CI_TARGET" -- --strict
        env:
          CI_TARGET: ${{ matrix.target }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
          SHIPWAY_RESULTS_CACHE: >-
            ${{ runner.environment == 'github-hosted'
            && format('{0}/shipway-results', runner.temp) || '' }}
          SHIPWAY_RESULTS_SIZE: ${{ runner.environment == 'github-hosted' && '500 MB' || '' }}
      - name: Save the results
        if: >-
          ${{ !cancelled()
          && !github.event.pull_request
          && runner.environment == 'github-hosted' }}
        uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          key: shipway-results-${{ matrix.target }}@${{ github.sha }}
          path: ${{ runner.temp }}/shipway-results
      - name: Upload the logs
        if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: logs-build-${{ matrix.target }}
          path: |-
            .shipway/*/report.*
            .shipway/*/*.log
            .shipway/*/*.xml
          include-hidden-files: true
          overwrite: true

  all-passed:
    needs: [build]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Fail if a job did
        if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
