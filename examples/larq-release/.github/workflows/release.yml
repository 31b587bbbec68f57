# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: Release
on:
  release: {types: [published]}
  workflow_dispatch: {inputs: {version: {description: "version (if empty: the project's own)", type: string}}}
permissions: {contents: read}
concurrency: {group: "release-${{ github.ref }}"}
defaults: {run: {shell: bash}}
env: {CI_INPUT_VERSION: "${{ inputs.version }}"}
jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: linux_x64, strict: "yes", runner: ubuntu-24.04}
          - {target: macos_x64, strict: "yes", runner: macos-15-intel}
          - {target: macos_arm64, strict: "yes", runner: macos-15}
          - {target: win_x64, strict: "yes", jobs: "2", runner: windows-2025}
          - {target: linux_aarch64, strict: "yes", runner: ubuntu-24.04-arm}
          - {target: linux_armhf, runner: ubuntu-24.04}
          - {target: android_arm64, runner: ubuntu-24.04}
          - {target: android_x64, runner: ubuntu-24.04}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.12"}} # v6.2.0
      - {run: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {run: 'nox -s "$CI_TARGET" -- --bundle bundles ${CI_STRICT:+--strict} ${CI_JOBS:+"--jobs=$CI_JOBS"} ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}', env: {CI_TARGET: "${{ matrix.target }}", CI_STRICT: "${{ matrix.strict }}", CI_JOBS: "${{ matrix.jobs }}", BAZEL_CACHE_CREDENTIALS: "${{ secrets.BAZEL_CACHE_CREDENTIALS }}"}}
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "logs-build-${{ matrix.target }}", path: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", include-hidden-files: true, overwrite: true}} # v6
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "bundle-build-${{ matrix.target }}", path: "bundles/${{ matrix.target }}", include-hidden-files: true, overwrite: true}} # v6
  publish:
    needs: [build]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    environment: release
    permissions: {contents: write, id-token: write}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.12"}} # v6.2.0
      - {run: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131, with: {pattern: "bundle-*", path: bundles}} # v7.0.0
      - {run: 'shipway release --publish --from bundles --allow-partial --allow-untested=linux_armhf --allow-untested=android_arm64 --allow-untested=android_x64 ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}', env: {GITHUB_TOKEN: "${{ secrets.GITHUB_TOKEN }}", REGISTRY_PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}", REGISTRY_USERNAME: "${{ secrets.REGISTRY_USERNAME }}"}}
