# Written by `shipway ci` from the project's settings. Change those, and run it again.
trigger:
  branches:
    include: [main, "rel-*"]
pr:
  autoCancel: "true"
  branches:
    include: ["*"]
variables:
  SHIPWAY_CACHE: $(Pipeline.Workspace)/shipway
  SHIPWAY_RESULTS_CACHE: $(Pipeline.Workspace)/shipway-results
  SHIPWAY_RESULTS_SIZE: "500 MB"

jobs:
  - job: build
    condition: and(succeeded(), ne(variables['System.PullRequest.IsFork'], 'True'))
    pool:
      name: onnxruntime-Win2022-GPU-A10
    timeoutInMinutes: "150"
    workspace:
      clean: all
    strategy:
      matrix:
        win_trt:
          CI_TARGET: win_trt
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
      - bash: invoke fetch --target=win_trt --mirror=mirror --url-list=cmake/deps.txt
        displayName: Prepare the runner
      - bash: nox -s "$CI_TARGET" -- --strict
        displayName: Build and test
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
