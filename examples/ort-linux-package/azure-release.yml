# Written by `shipway ci` from the project's settings. Change those, and run it again.
trigger:
  tags:
    include: ["v*"]
pr: none
parameters:
  - name: version
    displayName: "version (if empty: the project's own)"
    type: string
    default: " "
  - name: cuda
    displayName: "cuda (if empty: 12.2)"
    type: string
    default: " "

jobs:
  - job: build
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
        fetchDepth: "0"
        fetchTags: "true"
      - task: UsePythonVersion@0
        displayName: Set up Python
        inputs:
          versionSpec: "3.12"
      - bash: python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'
        displayName: Install Shipway
      - bash: >-
          invoke "$CI_TASK" --target="$CI_TARGET" --bundle bundles --strict
          ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
          ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}
        displayName: Build and test
        env:
          CI_INPUT_VERSION: ${{ trim(parameters.version) }}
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
    condition: not(canceled())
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
        fetchDepth: "0"
        fetchTags: "true"
      - task: UsePythonVersion@0
        displayName: Set up Python
        inputs:
          versionSpec: "3.12"
      - bash: python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'
        displayName: Install Shipway
      - task: DownloadPipelineArtifact@2
        displayName: Download the bundle
        inputs:
          artifactName: bundle-build-$(CI_TARGET)
          targetPath: $(Build.SourcesDirectory)/bundles
      - bash: >-
          invoke test --target="$CI_TARGET" --from bundles --strict
          ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
          ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}
        displayName: Test the bundle
        env:
          CI_INPUT_VERSION: ${{ trim(parameters.version) }}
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
      - publish: bundles
        displayName: Upload the bundle
        artifact: bundle-test-$(CI_TARGET)

  - job: gather
    dependsOn: [build, test]
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: "60"
    steps:
      - checkout: self
        displayName: Check out
        fetchDepth: "0"
        fetchTags: "true"
      - task: UsePythonVersion@0
        displayName: Set up Python
        inputs:
          versionSpec: "3.12"
      - bash: >-
          python -P -m pip install --constraint azure-shipway-pins.txt hatchling editables
          && python -P -m pip install --constraint azure-shipway-pins.txt
          --no-build-isolation 'shipway @ git+https://example.org/shipway.git@v1'
        displayName: Install Shipway
      - task: DownloadPipelineArtifact@2
        displayName: Download the bundles
        inputs:
          itemPattern: bundle-*/**
          targetPath: $(Build.SourcesDirectory)/bundles
      - bash: >-
          shipway release --strict --from bundles ${CI_INPUT_VERSION:+"--version=$CI_INPUT_VERSION"}
          ${CI_INPUT_CUDA:+"--set=vars.cuda=$CI_INPUT_CUDA"}
        displayName: Gather the release
        env:
          CI_INPUT_VERSION: ${{ trim(parameters.version) }}
          CI_INPUT_CUDA: ${{ trim(parameters.cuda) }}
      - publish: dist
        displayName: Upload the release
        artifact: dist
      - publish: .shipway/release.html
        displayName: Upload its report
        condition: succeededOrFailed()
        artifact: release-report-$(System.JobAttempt)
      - publish: dist
        displayName: Upload the refused release
        condition: failed()
        artifact: dist-refused-$(System.JobAttempt)
