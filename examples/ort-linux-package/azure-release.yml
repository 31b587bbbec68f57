# Written by `shipway ci` from the project's settings. Change those, and run it again.
trigger: {tags: {include: ["v*"]}}
pr: none
parameters: [{name: version, displayName: "version (if empty: the project's own)", type: string, default: " "}, {name: cuda, displayName: "cuda (if empty: 12.2)", type: string, default: " "}]
jobs:
  - job: build
    pool: {name: onnxruntime-Ubuntu2204-CPU}
    timeoutInMinutes: "180"
    workspace: {clean: all}
    strategy:
      matrix:
        linux_cuda_trt: {CI_TARGET: linux_cuda_trt, CI_TASK: package}
    steps:
      - {checkout: self, fetchDepth: "0", fetchTags: "true"}
      - {task: UsePythonVersion@0, inputs: {versionSpec: "3.12"}}
      - {bash: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {bash: 'invoke "$CI_TASK" --target="$CI_TARGET" --bundle bundles --strict ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"} ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}', env: {CI_INPUT_VERSION: "${{ trim(parameters.version) }}", CI_INPUT_CUDA: "${{ trim(parameters.cuda) }}"}}
      - {task: PublishTestResults@2, condition: "always()", inputs: {testResultsFiles: ".shipway/*/*.xml", testRunTitle: "$(CI_TARGET)"}}
      - {task: CopyFiles@2, condition: "always()", inputs: {Contents: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", TargetFolder: "$(Build.ArtifactStagingDirectory)"}}
      - {publish: "$(Build.ArtifactStagingDirectory)", artifact: "logs-build-$(CI_TARGET)-$(System.JobAttempt)", condition: "always()"}
      - {publish: "bundles/$(CI_TARGET)", artifact: "bundle-build-$(CI_TARGET)"}
  - job: test
    dependsOn: [build]
    condition: "not(canceled())"
    pool: {name: onnxruntime-Linux-GPU-A10}
    timeoutInMinutes: "180"
    workspace: {clean: all}
    strategy: {matrix: {linux_cuda_trt: {CI_TARGET: linux_cuda_trt}}}
    steps:
      - {checkout: self, fetchDepth: "0", fetchTags: "true"}
      - {task: UsePythonVersion@0, inputs: {versionSpec: "3.12"}}
      - {bash: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {task: DownloadPipelineArtifact@2, inputs: {artifactName: "bundle-build-$(CI_TARGET)", targetPath: "$(Build.SourcesDirectory)/bundles"}}
      - {bash: 'invoke test --target="$CI_TARGET" --from bundles --strict ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"} ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}', env: {CI_INPUT_VERSION: "${{ trim(parameters.version) }}", CI_INPUT_CUDA: "${{ trim(parameters.cuda) }}"}}
      - {task: PublishTestResults@2, condition: "always()", inputs: {testResultsFiles: ".shipway/*/*.xml", testRunTitle: "$(CI_TARGET)"}}
      - {task: CopyFiles@2, condition: "always()", inputs: {Contents: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", TargetFolder: "$(Build.ArtifactStagingDirectory)"}}
      - {publish: "$(Build.ArtifactStagingDirectory)", artifact: "logs-test-$(CI_TARGET)-$(System.JobAttempt)", condition: "always()"}
      - {publish: bundles, artifact: "bundle-test-$(CI_TARGET)"}
  - job: gather
    dependsOn: [build, test]
    pool: {vmImage: ubuntu-24.04}
    timeoutInMinutes: "60"
    steps:
      - {checkout: self, fetchDepth: "0", fetchTags: "true"}
      - {task: UsePythonVersion@0, inputs: {versionSpec: "3.12"}}
      - {bash: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {task: DownloadPipelineArtifact@2, inputs: {itemPattern: "bundle-*/**", targetPath: "$(Build.SourcesDirectory)/bundles"}}
      - {bash: 'shipway release --from bundles ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"} ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}', env: {CI_INPUT_VERSION: "${{ trim(parameters.version) }}", CI_INPUT_CUDA: "${{ trim(parameters.cuda) }}"}}
      - {publish: dist, artifact: dist}
