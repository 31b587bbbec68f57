# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: Release
on:
  workflow_dispatch: {inputs: {version: {description: "version (if empty: the project's own)", type: string}, target: {description: "target (if empty: all)", type: string}, branch: {description: "branch (if empty: release/2.9)", type: string}, release: {description: "release (if empty: libtorch)", type: string}}}
permissions: {contents: read}
concurrency: {group: "release-${{ github.ref }}"}
defaults: {run: {shell: bash}}
env: {CI_INPUT_VERSION: "${{ inputs.version }}", CI_INPUT_TARGET: "${{ inputs.target }}", CI_INPUT_BRANCH: "${{ inputs.branch }}", CI_INPUT_RELEASE: "${{ inputs.release }}"}
jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs: {build: "${{ steps.plan.outputs.build }}"}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.12"}} # v6.2.0
      - {run: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {run: 'invoke ci --matrix=release ${CI_INPUT_TARGET:+"--target=$CI_INPUT_TARGET"} ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"} ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"} >> "$GITHUB_OUTPUT"', id: plan}
  build:
    needs: [plan]
    if: ${{ startsWith(needs.plan.outputs.build, '[{') }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    strategy: {fail-fast: false, matrix: {include: "${{ fromJSON(needs.plan.outputs.build) }}"}}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.12"}} # v6.2.0
      - {run: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {run: 'nox -s "$CI_TARGET" -- --bundle bundles --strict ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"} ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"} ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"}', env: {CI_TARGET: "${{ matrix.target }}"}}
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "logs-build-${{ matrix.target }}", path: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", include-hidden-files: true, overwrite: true}} # v6
      - {uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f, if: "always()", with: {name: "bundle-build-${{ matrix.target }}", path: "bundles/${{ matrix.target }}", include-hidden-files: true, overwrite: true}} # v6
  publish:
    needs: [build]
    if: ${{ !cancelled() && !failure() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    permissions: {contents: write}
    steps:
      - {uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd, with: {persist-credentials: false, fetch-depth: 0}} # v6.0.2
      - {uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405, with: {python-version: "3.12"}} # v6.2.0
      - {run: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131, with: {pattern: "bundle-*", path: bundles}} # v7.0.0
      - {run: 'shipway release --publish --from bundles --overwrite ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"} ${CI_INPUT_TARGET:+"--target=$CI_INPUT_TARGET"} ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"} ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"}', env: {GITHUB_TOKEN: "${{ secrets.GITHUB_TOKEN }}"}}
