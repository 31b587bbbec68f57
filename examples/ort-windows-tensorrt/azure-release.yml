# Written by `shipway ci` from the project's settings. Change those, and run it again.
trigger: {tags: {include: ["v*"]}}
pr: none
parameters: [{name: version, displayName: "version (if empty: the project's own)", type: string, default: " "}]
jobs:
  - job: build
    pool: {name: onnxruntime-Win2022-GPU-A10}
    timeoutInMinutes: "150"
    workspace: {clean: all}
    strategy:
      matrix:
        win_trt: {CI_TARGET: win_trt}
    steps:
      - {checkout: self, fetchDepth: "0", fetchTags: "true"}
      - {task: UsePythonVersion@0, inputs: {versionSpec: "3.12"}}
      - {bash: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {bash: "invoke fetch --target=win_trt --mirror=mirror --url-list=cmake/deps.txt"}
      - {bash: 'nox -s "$CI_TARGET" -- --bundle bundles --strict ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}', env: {CI_INPUT_VERSION: "${{ trim(parameters.version) }}"}}
      - {task: PublishTestResults@2, condition: "always()", inputs: {testResultsFiles: ".shipway/*/*.xml", testRunTitle: "$(CI_TARGET)"}}
      - {task: CopyFiles@2, condition: "always()", inputs: {Contents: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", TargetFolder: "$(Build.ArtifactStagingDirectory)"}}
      - {publish: "$(Build.ArtifactStagingDirectory)", artifact: "logs-build-$(CI_TARGET)-$(System.JobAttempt)", condition: "always()"}
      - {publish: "bundles/$(CI_TARGET)", artifact: "bundle-build-$(CI_TARGET)"}
  - job: gather
    dependsOn: [build]
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: "60"
    steps:
      - {checkout: self, fetchDepth: "0", fetchTags: "true"}
      - {task: UsePythonVersion@0, inputs: {versionSpec: "3.12"}}
      - {bash: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {task: DownloadPipelineArtifact@2, inputs: {itemPattern: "bundle-*/**", targetPath: "$(Build.SourcesDirectory)/bundles"}}
      - {bash: 'shipway release --from bundles ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}', env: {CI_INPUT_VERSION: "${{ trim(parameters.version) }}"}}
      - {publish: dist, artifact: dist}
