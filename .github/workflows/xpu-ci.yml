# This repository's own use of xpu-ci, on the example suite. Main runs on the CPU, unless the repository variable
# XPU_CI_PLATFORMS names the platforms that have runners.
name: xpu-ci tests

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

# A new push cancels a pull request's old run. Every other run has a group to itself, so none is dropped.
concurrency:
  group: xpu-ci-${{ github.event.pull_request.number || format('run-{0}', github.run_id) }}
  cancel-in-progress: true

permissions: {}

jobs:
  test:
    if: ${{ !github.event.pull_request.draft }}
    uses: ./.github/workflows/test.yml
    permissions: {contents: read, pull-requests: read}
    with:
      package: .
      platforms: ${{ vars.XPU_CI_PLATFORMS || 'cpu' }}

  record:
    needs: test
    if: ${{ !cancelled() && github.event_name != 'pull_request' && github.event_name != 'merge_group' }}
    uses: ./.github/workflows/record.yml
    permissions: {contents: write, issues: write}
    with:
      package: .
