# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      version:
        description: "version (if empty: the project's own)"
        type: string
permissions:
  contents: read
concurrency:
  group: shipway-release-${{ github.ref }}
defaults:
  run:
    shell: bash
env:
  CI_INPUT_VERSION: ${{ inputs.version }}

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
          fetch-depth: 0
      - name: Set up Python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.12"
      - name: Install Shipway
        run: python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'
      - name: Build and test
        run: >-
          nox -s "$CI_TARGET" -- --bundle bundles --strict
          ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
        env:
          CI_TARGET: ${{ matrix.target }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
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
      - name: Upload the bundle
        if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: bundle-build-${{ matrix.target }}
          path: bundles/${{ matrix.target }}
          include-hidden-files: true
          overwrite: true

  gather:
    needs: [build]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - name: Check out
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Set up Python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.12"
      - name: Install Shipway
        run: >-
          python -P -m pip install --constraint .github/shipway-pins.txt hatchling editables
          && python -P -m pip install --constraint .github/shipway-pins.txt
          --no-build-isolation 'shipway @ git+https://example.org/shipway.git@v1'
      - name: Download the bundles
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: bundle-*
          path: bundles
      - name: Gather the release
        run: >-
          shipway release --strict --from bundles ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
      - name: Upload the release
        if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: dist
          path: dist
          include-hidden-files: true
          overwrite: true
      - name: Upload its report
        if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: release-report
          path: .shipway/release.html
          include-hidden-files: true
          overwrite: true
