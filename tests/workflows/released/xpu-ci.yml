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
    uses: acme/xpu-ci/.github/workflows/test.yml@1111111111111111111111111111111111111111
    permissions: {contents: read, pull-requests: read}
    with:
      config: matrix/ci.yaml

  record:
    needs: test
    if: ${{ !cancelled() && github.event_name != 'pull_request' && github.event_name != 'merge_group' }}
    uses: acme/xpu-ci/.github/workflows/record.yml@1111111111111111111111111111111111111111
    permissions: {contents: write, issues: write}
    with:
      config: matrix/ci.yaml
