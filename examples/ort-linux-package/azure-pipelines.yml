# Written by `shipway ci` from the project's settings. Change those, and run it again.
trigger:
  branches:
    include: [main]
pr:
  autoCancel: "true"
  branches:
    include: ["*"]
schedules:
  - cron: "0 8 * * *"
    branches:
      include: [main]
    always: "true"
parameters:
  - name: cuda
    displayName: "cuda (if empty: 12.2)"
    type: string
    default: " "
variables:
  SHIPWAY_CACHE: $(Pipeline.Workspace)/shipway
  SHIPWAY_RESULTS_CACHE: $(Pipeline.Workspace)/shipway-results
  SHIPWAY_RESULTS_SIZE: "500 MB"

jobs:
  - job: build
    condition: and(succeeded(), ne(variables['System.PullRequest.IsFork'], 'True'))
    pool:
      name: onnxruntime-Ubuntu2204-CPU
    timeoutInMinutes: "180"
    workspace:
      clean: all
    strategy:
      matrix:
        linux_cuda_trt:
          CI_TARGET: linux_cuda_trt
          CI_TASK: package
    steps:
      - checkout: self
        displayName: Check out
        fetchDepth: "1"
        fetchTags: "false"
      - task: UsePythonVersion@0
        displayName: Set up Python
        inputs:
          versionSpec: "3.12"
      - bash: python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'
        displayName: Install Shipway
      - task: Cache@2
        displayName: Restore Shipway's cache
        inputs:
          key: shipway | "$(Agent.OS)" | build | "$(CI_TARGET)" | shipway.toml
          path: $(SHIPWAY_CACHE)
      - bash: mkdir -p "$SHIPWAY_RESULTS_CACHE"
        displayName: Make the folder that the cache task insists on
      - task: Cache@2
        displayName: Restore earlier results
        inputs:
          key: shipway-results | "$(CI_TARGET)" | "$(Build.SourceVersion)"
          restoreKeys: shipway-results | "$(CI_TARGET)"
          path: $(SHIPWAY_RESULTS_CACHE)
      - bash: >-
          invoke "$CI_TASK" --target="$CI_TARGET" --bundle bundles --strict
          ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}
        displayName: Build and test
        env:
          CI_INPUT_CUDA: ${{ trim(parameters.cuda) }}
      - task: PublishTestResults@2
        displayName: Upload the test results
        condition: always()
        inputs:
          testResultsFiles: .shipway/*/*.xml
          testRunTitle: $(CI_TARGET)
      - task: CopyFiles@2
        displayName: Collect the logs
        condition: always()
        inputs:
          Contents: |-
            .shipway/*/report.*
            .shipway/*/*.log
            .shipway/*/*.xml
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        displayName: Upload the logs
        condition: always()
        artifact: logs-build-$(CI_TARGET)-$(System.JobAttempt)
      - publish: bundles/$(CI_TARGET)
        displayName: Upload the bundle
        artifact: bundle-build-$(CI_TARGET)

  - job: test
    dependsOn: [build]
    condition: and(not(canceled()), ne(variables['System.PullRequest.IsFork'], 'True'))
    pool:
      name: onnxruntime-Linux-GPU-A10
    timeoutInMinutes: "180"
    workspace:
      clean: all
    strategy:
      matrix:
        linux_cuda_trt:
          CI_TARGET: linux_cuda_trt
    steps:
      - checkout: self
        displayName: Check out
        fetchDepth: "1"
        fetchTags: "false"
      - task: UsePythonVersion@0
        displayName: Set up Python
        inputs:
          versionSpec: "3.12"
      - bash: python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'
        displayName: Install Shipway
      - task: Cache@2
        displayName: Restore Shipway's cache
        inputs:
          key: shipway | "$(Agent.OS)" | test | "$(CI_TARGET)" | shipway.toml
          path: $(SHIPWAY_CACHE)
      - task: DownloadPipelineArtifact@2
        displayName: Download the bundle
        inputs:
          artifactName: bundle-build-$(CI_TARGET)
          targetPath: $(Build.SourcesDirectory)/bundles
      - bash: >-
          invoke test --target="$CI_TARGET" --from bundles --strict
          ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}
        displayName: Test the bundle
        env:
          CI_INPUT_CUDA: ${{ trim(parameters.cuda) }}
      - task: PublishTestResults@2
        displayName: Upload the test results
        condition: always()
        inputs:
          testResultsFiles: .shipway/*/*.xml
          testRunTitle: $(CI_TARGET)
      - task: CopyFiles@2
        displayName: Collect the logs
        condition: always()
        inputs:
          Contents: |-
            .shipway/*/report.*
            .shipway/*/*.log
            .shipway/*/*.xml
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        displayName: Upload the logs
        condition: always()
        artifact: logs-test-$(CI_TARGET)-$(System.JobAttempt)
