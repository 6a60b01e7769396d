# Records the results of test.yml on the state branch, and says what got worse since the accepted run. After a nightly
# it also updates the tracking issues.
# It has no concurrency group, as GitHub drops a job that waits in one; `ci state publish` settles races itself.
name: record (reusable)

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
      accept:
        description: A reason. With one, nothing is recorded, and the newest recorded run is accepted.
        type: string
        default: ""
      platforms:
        description: Accept only these platforms, separated by spaces or commas.
        type: string
        default: ""
      suites:
        description: Accept only these suites, separated by spaces or commas.
        type: string
        default: ""
    outputs:
      red:
        description: Set if the run got worse. The job itself succeeds, so that bisecting can follow it.
        value: ${{ jobs.record.outputs.red }}

permissions: {}

# What a runner fails to delete stays in its temporary folder, so each attempt of a run works in a folder of its own.
env:
  XPU_CI_RUN: xpu-ci-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  record:
    if: github.event_name == 'push' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    permissions:
      contents: write # the state branch
      issues: write # the tracking issues
    outputs:
      red: ${{ steps.judge.outputs.red }}
    defaults:
      run:
        shell: bash
    env:
      CONFIG: ${{ inputs.config }}
      STATE_BRANCH: ${{ inputs.state-branch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 1000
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

      - if: ${{ !inputs.accept }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: xpu-ci-plan-*
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/plans

      - if: ${{ !inputs.accept }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: xpu-ci-result-*
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/results

      - name: Accept
        if: inputs.accept
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REASON: ${{ inputs.accept }}
          PLATFORMS: ${{ inputs.platforms }}
          SUITES: ${{ inputs.suites }}
        run: |
          only=()
          for name in ${PLATFORMS//,/ }; do only+=(--platform "$name"); done
          for name in ${SUITES//,/ }; do only+=(--suite "$name"); done
          ci state accept "--reason=$REASON ($GITHUB_ACTOR)" "${only[@]}" --branch "$STATE_BRANCH" --for "$GITHUB_REF_NAME"

      - name: Record
        id: record
        if: ${{ !inputs.accept }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          own="$RUNNER_TEMP/$XPU_CI_RUN"
          plan="$(find "$own/plans" -name plan.json | sort -V | tail -n 1)" || plan=""
          if [ -f "${plan%/*}/unrecorded.txt" ]; then
            echo "$(< "${plan%/*}/unrecorded.txt"), so nothing is recorded"
            exit
          fi
          if [ ! -d "$own/results" ]; then
            echo "::error::No test job left results, so nothing is recorded"
            exit 3
          fi
          ci state publish "$own/results" --commit "$GITHUB_SHA" --run-id "$GITHUB_RUN_ID" --config "$CONFIG" \
            --plan "$plan" --branch "$STATE_BRANCH" --for "$GITHUB_REF_NAME" --state "$own/state"
          echo "plan=$plan" >> "$GITHUB_OUTPUT"
          if [ "$GITHUB_EVENT_NAME" = schedule ] || [ "$GITHUB_EVENT_NAME $GITHUB_REF_NAME" = "workflow_dispatch $DEFAULT_BRANCH" ]; then
            echo "nightly=true" >> "$GITHUB_OUTPUT"
          fi

      - name: Say what got worse
        id: judge
        if: steps.record.outputs.plan
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLAN: ${{ steps.record.outputs.plan }}
        run: |
          own="$RUNNER_TEMP/$XPU_CI_RUN"
          if ! ci state judge "$own/results" --run-id "$GITHUB_RUN_ID" --config "$CONFIG" --plan "$PLAN" \
            --branch "$STATE_BRANCH" --for "$GITHUB_REF_NAME" --state "$own/state" --html "$own/xpu-ci-report.html" \
            | tee -a "$GITHUB_STEP_SUMMARY"; then
            echo "::warning::This run is worse than the accepted one, or could not be compared with it"
            echo "red=true" >> "$GITHUB_OUTPUT"
          fi

      - name: Update the tracking issues
        if: steps.record.outputs.nightly
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: ci track --config "$CONFIG" --state "$RUNNER_TEMP/$XPU_CI_RUN/state"

      - name: Write the health report
        id: health
        if: ${{ !cancelled() && (steps.record.outputs.nightly || steps.judge.outputs.red) }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: | # where the run could be judged, the page is there, and compares it with the accepted run
          own="$RUNNER_TEMP/$XPU_CI_RUN"
          [ -f "$own/xpu-ci-report.html" ] || ci report --config "$CONFIG" --state "$own/state" --out "$own/xpu-ci-report.html"

      - if: ${{ !cancelled() && steps.health.outcome == 'success' }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/xpu-ci-report.html
          if-no-files-found: error
