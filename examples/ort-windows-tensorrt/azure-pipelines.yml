# Written by `shipway ci` from the project's settings. Change those, and run it again.
trigger: {branches: {include: [main, "rel-*"]}}
pr: {autoCancel: "true", branches: {include: ["*"]}}
variables: {SHIPWAY_CACHE: "$(Pipeline.Workspace)/shipway"}
jobs:
  - job: build
    pool: {name: onnxruntime-Win2022-GPU-A10}
    timeoutInMinutes: "150"
    workspace: {clean: all}
    strategy:
      matrix:
        win_trt: {CI_TARGET: win_trt}
    steps:
      - {checkout: self, fetchDepth: "1", fetchTags: "false"}
      - {task: UsePythonVersion@0, inputs: {versionSpec: "3.12"}}
      - {bash: "python -P -m pip install 'shipway @ git+https://example.org/shipway.git@v1'"}
      - {task: Cache@2, inputs: {key: 'shipway | "$(Agent.OS)" | build | "$(CI_TARGET)" | shipway.toml', path: "$(SHIPWAY_CACHE)"}}
      - {bash: "invoke fetch --target=win_trt --mirror=mirror --url-list=cmake/deps.txt"}
      - {bash: 'nox -s "$CI_TARGET" -- --strict'}
      - {task: PublishTestResults@2, condition: "always()", inputs: {testResultsFiles: ".shipway/*/*.xml", testRunTitle: "$(CI_TARGET)"}}
      - {task: CopyFiles@2, condition: "always()", inputs: {Contents: ".shipway/*/report.*\n.shipway/*/*.log\n.shipway/*/*.xml", TargetFolder: "$(Build.ArtifactStagingDirectory)"}}
      - {publish: "$(Build.ArtifactStagingDirectory)", artifact: "logs-build-$(CI_TARGET)-$(System.JobAttempt)", condition: "always()"}
