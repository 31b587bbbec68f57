# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: Release
on:
  push: {tags: ["v*"]}
  workflow_dispatch: {inputs: {version: {description: "version (if empty: the project's own)", type: string}}}
permissions: {contents: read}
concurrency: {group: "release-${{ github.ref }}"}
defaults: {run: {shell: bash}}
env: {CI_INPUT_VERSION: "${{ inputs.version }}"}
jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: linux_x64, strict: "yes", runner: ubuntu-24.04}
          - {target: linux_image, strict: "yes", runner: ubuntu-24.04}
          - {target: linux_cuda_trt, runner: ubuntu-24.04}
          - {target: linux_aarch64, strict: "yes", runner: ubuntu-24.04-arm}
          - {target: linux_armhf, strict: "yes", runner: ubuntu-24.04}
          - {target: macos_arm64, strict: "yes", runner: macos-15}
          - {target: macos_x64, strict: "yes", runner: macos-15-intel}
          - {target: win_x64, strict: "yes", runner: windows-2025}
          - {target: win_trt, strict: "yes", runner: [self-hosted, windows, gpu]}
          - {target: android_arm64, runner: ubuntu-24.04}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {run: "sudo apt-get update", if: "matrix.target == 'linux_armhf'"}
      - {run: "sudo apt-get install -y qemu-user", if: "matrix.target == 'linux_armhf'"}
      - {run: 'nox -s "$CI_TARGET" -- --bundle bundles ${CI_STRICT:+--strict} ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}', env: {CI_TARGET: "${{ matrix.target }}", CI_STRICT: "${{ matrix.strict }}"}}
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "logs-build-${{ matrix.target }}", path: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", include-hidden-files: true, overwrite: true}} # v6
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "bundle-build-${{ matrix.target }}", path: "bundles/${{ matrix.target }}", include-hidden-files: true, overwrite: true}} # v6
  publish:
    needs: [build]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions: {contents: write}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131, with: {pattern: "bundle-*", path: bundles}} # v7.0.0
      - {run: 'shipway release --publish --from bundles --allow-untested=linux_cuda_trt --allow-untested=android_arm64 ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}', env: {TWINE_PASSWORD: "${{ secrets.TWINE_PASSWORD }}", NUGET_API_KEY: "${{ secrets.NUGET_API_KEY }}", MAVEN_PASSWORD: "${{ secrets.MAVEN_PASSWORD }}", REGISTRY_PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}", REGISTRY_USERNAME: "${{ secrets.REGISTRY_USERNAME }}", GITHUB_TOKEN: "${{ secrets.GITHUB_TOKEN }}"}}
