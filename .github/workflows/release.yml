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
      publish:
        description: "publish (if not: rehearse)"
        type: boolean
        default: false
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
          - target: linux_x64
            strict: "yes"
            runner: ubuntu-24.04
          - target: linux_aarch64
            strict: "yes"
            runner: ubuntu-24.04-arm
          - target: macos_arm64
            strict: "yes"
            runner: macos-15
          - target: macos_x64
            strict: "yes"
            runner: macos-15-intel
          - target: win_x64
            strict: "yes"
            runner: windows-2025
          - target: linux_image
            strict: "yes"
            runner: ubuntu-24.04
          - target: linux_armhf
            strict: "yes"
            runner: ubuntu-24.04
          - target: android_arm64
            runner: ubuntu-24.04
          - target: linux_cuda_trt
            runner: ubuntu-24.04
    steps:
      - name: Check out
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Set up Python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Install Shipway
        run: python -P -m pip install -e .
      - name: Prepare the runner
        if: matrix.target == 'linux_armhf'
        run: sudo apt-get update
      - name: Prepare the runner
        if: matrix.target == 'linux_armhf'
        run: sudo apt-get install -y qemu-user
      - name: Build and test
        run: >-
          nox -s "$CI_TARGET" -- --bundle bundles ${CI_STRICT:+--strict}
          ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
        env:
          CI_TARGET: ${{ matrix.target }}
          CI_STRICT: ${{ matrix.strict }}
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

  build_own:
    name: build ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - target: win_trt
            runner: [self-hosted, windows, gpu]
    steps:
      - name: Check out
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Set up Python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Install Shipway
        run: python -P -m pip install -e .
      - name: Build and test
        run: >-
          nox -s "$CI_TARGET" -- --bundle bundles --strict
          ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
        env:
          CI_TARGET: ${{ matrix.target }}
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
    needs: [build, build_own]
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
          python-version: "3.11"
      - name: Install Shipway
        run: >-
          python -P -m pip install --constraint .github/shipway-pins.txt hatchling editables
          && python -P -m pip install --constraint .github/shipway-pins.txt
          --no-build-isolation -e .
      - name: Download the bundles
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: bundle-*
          path: bundles
      - name: Gather the release
        run: >-
          shipway release --strict --from bundles --allow-untested=linux_cuda_trt
          --allow-untested=android_arm64 ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
        env:
          GITHUB_TOKEN: ${{ github.token }}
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

  publish:
    needs: [gather]
    if: >-
      ${{ !cancelled()
      && needs.gather.result == 'success'
      && (github.event_name != 'workflow_dispatch' || inputs.publish) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - name: Check out
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Set up Python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Install Shipway
        run: >-
          python -P -m pip install --constraint .github/shipway-pins.txt hatchling editables
          && python -P -m pip install --constraint .github/shipway-pins.txt
          --no-build-isolation -e .
      - name: Download the release
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: dist
          path: dist
      - name: Publish
        run: >-
          shipway release --publish --from dist --allow-untested=linux_cuda_trt
          --allow-untested=android_arm64 ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
        env:
          TWINE_PASSWORD: ${{ secrets.TWINE_PASSWORD }}
          NUGET_API_KEY: ${{ secrets.NUGET_API_KEY }}
          MAVEN_PASSWORD: ${{ secrets.MAVEN_PASSWORD }}
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      - name: Attest the files
        if: ${{ !github.event.repository.private }}
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: dist/SHA256SUMS
