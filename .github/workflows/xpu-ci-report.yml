name: xpu-ci report

on: # zizmor: ignore[dangerous-triggers] it runs the default branch's code only
  workflow_run:
    workflows: [xpu-ci tests]
    types: [requested, completed] # `requested` waits for the selected tests, and comments on them early
  issue_comment:
    types: [created]
  schedule:
    - cron: "41 * * * *" # reports on reruns whose end raised no event
  workflow_dispatch: # sums up where xpu-ci agreed with the old CI
    inputs:
      checks:
        description: The old CI's checks to compare with, as globs between commas. The default is all.

permissions: {}

jobs:
  report:
    uses: ./.github/workflows/report.yml
    permissions: {actions: write, checks: write, contents: read, issues: write, pull-requests: write, statuses: write}
    with:
      package: .
