# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: CI
on:
  push: {branches: [main, "rel-*"]}
  pull_request:
  workflow_dispatch:
permissions: {contents: read}
concurrency: {group: "ci-${{ github.event.pull_request.number || github.run_id }}", cancel-in-progress: true}
defaults: {run: {shell: bash}}
jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: macos_arm64, runner: macos-15}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.12"}} # v6.2.0
      - {run: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306, if: "runner.environment == 'github-hosted'", with: {key: "shipway-build-${{ matrix.target }}-${{ hashFiles('shipway.lock') }}", path: "~/.cache/shipway\n~/Library/Caches/shipway\n~/AppData/Local/shipway/Cache"}} # v5.0.3
      - {run: 'nox -s "$CI_TARGET" -- --strict', env: {CI_TARGET: "${{ matrix.target }}", HF_TOKEN: "${{ secrets.HF_TOKEN }}"}}
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "logs-build-${{ matrix.target }}", path: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", include-hidden-files: true, overwrite: true}} # v6
