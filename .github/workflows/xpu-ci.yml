# This repository's own use of xpu-ci, on the example suite. Main runs on the CPU, unless the repository variable
# XPU_CI_PLATFORMS names the platforms that have runners.
name: xpu-ci tests

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]
  merge_group:
  push:
    branches: [main, release/**]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      platforms:
        description: Only these platforms.
      suites:
        description: Only these suites.
      pattern:
        description: Only the tests that match, as for pytest's -k.
      upstream:
        description: The commit, branch or tag of upstream to test against.
      accept:
        description: Run nothing, and accept the last night's new failures and lost tests for this reason.

# A new push cancels a pull request's old run. Pushes to a branch take turns, and only the newest waits.
concurrency:
  group: xpu-ci-${{ github.event.pull_request.number || (github.event_name == 'push' && github.ref) || format('run-{0}', github.run_id) }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

permissions: {}

jobs:
  test:
    if: ${{ !github.event.pull_request.draft && !github.event.inputs.accept }}
    uses: ./.github/workflows/test.yml
    permissions: {actions: read, contents: read, issues: read, pull-requests: read}
    with:
      package: .
      fresh-hours: 36 # the nightly keeps the base fresh, so a push runs only what the nightly has missed
      platforms: ${{ github.event.inputs.platforms || vars.XPU_CI_PLATFORMS || 'cpu' }}
      suites: ${{ github.event.inputs.suites }}
      pattern: ${{ github.event.inputs.pattern }}
      upstream: ${{ github.event.inputs.upstream }}

  record:
    needs: test
    if: ${{ !cancelled() && github.event_name != 'pull_request' && github.event_name != 'merge_group' }}
    uses: ./.github/workflows/record.yml
    permissions: {contents: write, issues: write}
    with:
      package: .
      accept: ${{ github.event.inputs.accept }}
      platforms: ${{ github.event.inputs.platforms }}
      suites: ${{ github.event.inputs.suites }}

  worse:
    needs: record
    if: ${{ !cancelled() && needs.record.outputs.red }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: echo "::error::Something got worse since the accepted run. The summary says what." && exit 1
