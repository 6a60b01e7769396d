# Judges a finished run of test.yml and obeys `/ci` commands. It holds a write token, so it checks out the default
# branch only, and treats all that a pull request produced as data.
# It has no concurrency group, as GitHub drops a job that waits in one, and with it a verdict or a command.
name: report (reusable)

on:
  workflow_call:
    inputs:
      config:
        description: The configuration.
        type: string
        default: matrix/ci.yaml
      state-branch:
        description: The branch that holds the state.
        type: string
        default: xpu-ci-state
      package:
        description: What pip installs xpu-ci from. The default is the repository and commit of this file.
        type: string
        default: ""
      runs-on:
        description: The label of a Linux runner that never runs a pull request's code.
        type: string
        default: ubuntu-latest

permissions: {}

jobs:
  report:
    if: >-
      (github.event_name == 'workflow_run'
        && contains(fromJSON('["pull_request", "merge_group"]'), github.event.workflow_run.event)
        && !contains(fromJSON('["skipped", "action_required"]'), github.event.workflow_run.conclusion))
      || (github.event_name == 'issue_comment' && github.event.issue.pull_request
        && contains(github.event.comment.body, '/ci'))
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      actions: write # artifacts and logs; re-runs
      checks: write # the verdict
      contents: read
      issues: read # known failures
      pull-requests: write # the comment
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # the base may be on a release branch, or in the merge queue
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - name: Install xpu-ci
        env:
          PACKAGE: ${{ inputs.package || (job.workflow_sha && format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha)) }}
        run: |
          python -I -m venv "$RUNNER_TEMP/xpu-ci"
          "$RUNNER_TEMP/xpu-ci/bin/python" -I -m pip install --quiet "${PACKAGE:?set the input package}"
          echo "$RUNNER_TEMP/xpu-ci/bin" >> "$GITHUB_PATH"

      - name: Report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          CONFIG: ${{ inputs.config }}
          STATE_BRANCH: ${{ inputs.state-branch }}
        run: |
          ci state pull --state "$RUNNER_TEMP/xpu-ci-state" --branch "$STATE_BRANCH"
          ci comment --config "$CONFIG" --state "$RUNNER_TEMP/xpu-ci-state"
