# Written by `shipway ci` from the project's settings. Change those, and run it again.
name: Release
on:
  workflow_dispatch:
    inputs:
      version:
        description: "version (if empty: the project's own)"
        type: string
      target:
        description: "target (if empty: all)"
        type: string
      branch:
        description: "branch (if empty: release/2.9)"
        type: string
      release:
        description: "release (if empty: libtorch)"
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
  CI_INPUT_TARGET: ${{ inputs.target }}
  CI_INPUT_BRANCH: ${{ inputs.branch }}
  CI_INPUT_RELEASE: ${{ inputs.release }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      build: ${{ steps.plan.outputs.build }}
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
      - name: Choose the targets
        id: plan
        run: >-
          invoke ci --matrix=release ${CI_INPUT_TARGET:+"--target=$CI_INPUT_TARGET"}
          ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"}
          ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"} >> "$GITHUB_OUTPUT"

  build:
    name: build ${{ matrix.target }}
    needs: [plan]
    if: ${{ startsWith(needs.plan.outputs.build, '[{') }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.build) }}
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
          ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"}
          ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"}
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
    needs: [plan, build]
    if: ${{ !cancelled() && !failure() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 240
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
          ${CI_INPUT_TARGET:+"--target=$CI_INPUT_TARGET"}
          ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"}
          ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"}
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
    timeout-minutes: 240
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
          python-version: "3.12"
      - name: Install Shipway
        run: >-
          python -P -m pip install --constraint .github/shipway-pins.txt hatchling editables
          && python -P -m pip install --constraint .github/shipway-pins.txt
          --no-build-isolation 'shipway @ git+https://example.org/shipway.git@v1'
      - name: Download the release
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: dist
          path: dist
      - name: Publish
        run: >-
          shipway release --publish --from dist --overwrite
          ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
          ${CI_INPUT_TARGET:+"--target=$CI_INPUT_TARGET"}
          ${CI_INPUT_BRANCH:+"--set=vars.branch=$CI_INPUT_BRANCH"}
          ${CI_INPUT_RELEASE:+"--set=vars.release=$CI_INPUT_RELEASE"}
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      - name: Attest the files
        if: ${{ !github.event.repository.private }}
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: dist/SHA256SUMS
