# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: CI
on:
  push: {branches: [main]}
  pull_request:
  schedule: [{cron: "17 3 * * *"}]
  workflow_dispatch:
permissions: {contents: read}
concurrency: {group: "ci-${{ github.event.pull_request.number || github.run_id }}", cancel-in-progress: true}
defaults: {run: {shell: bash}}
jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs: {build: "${{ steps.plan.outputs.build }}"}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {run: 'invoke ci --matrix=ci ${CI_SINCE:+"--since=$CI_SINCE"} >> "$GITHUB_OUTPUT"', id: plan, env: {CI_SINCE: "${{ github.event.pull_request.base.sha }}"}}
  build:
    needs: [plan]
    if: ${{ startsWith(needs.plan.outputs.build, '[{') }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy: {fail-fast: false, matrix: {include: "${{ fromJSON(needs.plan.outputs.build) }}"}}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306, if: "runner.environment == 'github-hosted'", with: {key: "shipway-build-${{ matrix.target }}-${{ hashFiles('shipway.lock') }}", path: "~/.cache/shipway\n~/Library/Caches/shipway\n~/AppData/Local/shipway/Cache"}} # v5.0.3
      - {run: "sudo apt-get update", if: "matrix.target == 'linux_armhf'"}
      - {run: "sudo apt-get install -y qemu-user", if: "matrix.target == 'linux_armhf'"}
      - {run: 'nox -s "$CI_TARGET" -- ${CI_STRICT:+--strict}', env: {CI_TARGET: "${{ matrix.target }}", CI_STRICT: "${{ matrix.strict }}"}}
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "logs-build-${{ matrix.target }}", path: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", include-hidden-files: true, overwrite: true}} # v6
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {run: ".ci/run"}
  unit:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy: {fail-fast: false, matrix: {runner: [ubuntu-24.04, macos-15, windows-2025]}}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {run: "uv run --extra dev pytest"}
  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.11"}} # v6.2.0
      - {run: "python -P -m pip install -e ."}
      - {run: "uv run --extra dev pytest tests/windows"}
