name: xpu-ci report

on: # zizmor: ignore[dangerous-triggers] it runs the default branch's code only
  workflow_run:
    workflows: [xpu-ci tests]
    types: [completed]
  issue_comment:
    types: [created]

permissions: {}

jobs:
  report:
    uses: acme/xpu-ci/.github/workflows/report.yml@1111111111111111111111111111111111111111
    permissions: {actions: write, checks: write, contents: read, issues: read, pull-requests: write}
    with:
      config: matrix/ci.yaml
