# Judges a finished run of test.yml and obeys `/ci` commands. On a schedule it reports on reruns that raised no event,
# and by hand it sums up shadow mode. It holds a write token, so it runs the default branch's code only, and treats
# all that a pull request produced as data.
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
      app-client-id:
        description: The client id of a GitHub App to act as, in place of the workflow's own token.
        type: string
        default: ""
    secrets:
      app-private-key:
        description: That app's private key.
        required: false

# The job takes the permissions that its caller grants: contents to read; actions, checks, issues, pull requests and
# statuses to write. Naming one here that a caller does not grant would stop the run from starting.

# What a runner fails to delete stays in its temporary folder, so each attempt of a run works in a folder of its own.
env:
  XPU_CI_RUN: xpu-ci-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  report: # zizmor: ignore[excessive-permissions] the caller's
    if: >-
      (github.event_name == 'workflow_run'
        && contains(fromJSON('["pull_request", "merge_group"]'), github.event.workflow_run.event)
        && !contains(fromJSON('["skipped", "action_required"]'), github.event.workflow_run.conclusion))
      || (github.event_name == 'issue_comment' && contains(github.event.comment.body, '/ci'))
      || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: ${{ github.event.action == 'requested' && 360 || 30 }}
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
          python -I -m venv "$RUNNER_TEMP/$XPU_CI_RUN/venv"
          "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m pip install --quiet "${PACKAGE:?set the input package}"
          echo "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin" >> "$GITHUB_PATH"

      # Before the app's token is made, which lasts only an hour.
      - name: Wait for the selected tests
        if: github.event.action == 'requested' && github.event.workflow_run.event == 'pull_request'
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: ci github wait

      - id: app
        if: inputs.app-client-id
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ inputs.app-client-id }}
          private-key: ${{ secrets.app-private-key }}
          permission-actions: write
          permission-checks: write
          permission-contents: read
          permission-issues: write
          permission-pull-requests: write
          permission-statuses: write

      - name: Report
        env:
          GITHUB_TOKEN: ${{ steps.app.outputs.token || github.token }}
          CONFIG: ${{ inputs.config }}
          STATE_BRANCH: ${{ inputs.state-branch }}
          OLD_CHECKS: ${{ github.event.inputs.checks }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = workflow_dispatch ]; then
            IFS=, read -ra checks <<< "${OLD_CHECKS//, /,}"
            ci github shadow --config "$CONFIG" "${checks[@]/#/--check=}" | tee -a "$GITHUB_STEP_SUMMARY"
          else
            ci comment --config "$CONFIG" --state-branch "$STATE_BRANCH" --html "$RUNNER_TEMP/$XPU_CI_RUN/xpu-ci-report.html"
          fi

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/xpu-ci-report.html
          if-no-files-found: ignore # a run that passes has none
