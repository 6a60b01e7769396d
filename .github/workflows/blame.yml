# Optional, after record.yml: bisects the failures that are new on main, on the Linux platforms that have them, and
# puts the commits into the tracking issues. With nothing new, it takes no accelerator.
name: blame (reusable)

on:
  workflow_call:
    inputs:
      matrix:
        description: The output `matrix` of test.yml.
        type: string
        required: true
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
      containers:
        description: A JSON object that gives a platform the `container` of its jobs.
        type: string
        default: "{}"
      minutes:
        description: The time for the searches of one platform and suite, builds included.
        type: number
        default: 120
    secrets:
      setup-token:
        description: Given to the set-up action as XPU_CI_SETUP_TOKEN.
        required: false

permissions: {}

defaults:
  run:
    shell: bash

# What a runner fails to delete stays in its temporary folder, so each attempt of a run works in a folder of its own.
env:
  XPU_CI_RUN: xpu-ci-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  find:
    if: >-
      github.event_name == 'schedule' || (github.ref_name == github.event.repository.default_branch
        && (github.event_name == 'push' || github.event_name == 'workflow_dispatch'))
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 20
    permissions:
      contents: read
      issues: read # known failures
    outputs:
      searches: ${{ steps.find.outputs.searches }}
      attempt: ${{ steps.find.outputs.attempt }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 1
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - &install
        name: Install xpu-ci
        env:
          PACKAGE: ${{ inputs.package || (job.workflow_sha && format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha)) }}
        run: |
          python -I -m venv "$RUNNER_TEMP/$XPU_CI_RUN/venv"
          "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m pip install --quiet "${PACKAGE:?set the input package}"
          echo "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin" >> "$GITHUB_PATH"

      # One search for each platform and suite. Its time limit allows for the set-up.
      - name: Find what is new
        id: find
        env:
          GITHUB_TOKEN: ${{ github.token }}
          CONFIG: ${{ inputs.config }}
          STATE_BRANCH: ${{ inputs.state-branch }}
          MATRIX: ${{ inputs.matrix }}
          MINUTES: ${{ inputs.minutes }}
        run: |
          ci state pull --state "$RUNNER_TEMP/$XPU_CI_RUN/state" --branch "$STATE_BRANCH"
          ci blame --config "$CONFIG" --state "$RUNNER_TEMP/$XPU_CI_RUN/state" --dry-run --out "$RUNNER_TEMP/$XPU_CI_RUN/new.json"
          searches="$(jq --compact-output --argjson matrix "$MATRIX" --argjson minutes "$MINUTES" '
            [.blames[] | select(.test != "")] | group_by([.platform, .suite]) | map(
              . as $new | first($matrix.include[] | select(.os == "linux" and .platform == $new[0].platform))
              | {platform, "runs-on", upstream, suite: $new[0].suite, clusters: ($new | map(.cluster) | unique | join(" "))}
              | .timeout = ($minutes + 270 | ceil))' "$RUNNER_TEMP/$XPU_CI_RUN/new.json")"
          printf 'searches=%s\nattempt=%s\n' "$searches" "$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"

      - if: steps.find.outputs.searches != '[]'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-recorded-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/state
          if-no-files-found: error
          retention-days: 30

  bisect:
    name: bisect (${{ matrix.platform }}, ${{ matrix.suite }})
    needs: find
    if: ${{ !cancelled() && needs.find.result == 'success' && needs.find.outputs.searches != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.find.outputs.searches) }}
    runs-on: ${{ matrix.runs-on }}
    container: ${{ fromJSON(inputs.containers)[matrix.platform] || '' }} # zizmor: ignore[unpinned-images] the caller's
    timeout-minutes: ${{ matrix.timeout }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Let the container's user read the checkout
        if: job.container.id
        run: git config --global --add safe.directory "*"

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: xpu-ci-recorded-${{ needs.find.outputs.attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/state

      - name: Set up
        id: setup
        uses: ./.github/actions/xpu-ci-setup
        timeout-minutes: 240
        env:
          XPU_CI_PLATFORM: ${{ matrix.platform }}
          XPU_CI_SUITE: ${{ matrix.suite }}
          XPU_CI_BUILD: linux-${{ matrix.upstream || 'new' }}
          XPU_CI_UPSTREAM_COMMIT: ""
          XPU_CI_BRANCH: ${{ github.ref_name }}
          XPU_CI_SETUP_TOKEN: ${{ secrets.setup-token }}

      - name: Install xpu-ci
        env:
          PACKAGE: ${{ inputs.package || (job.workflow_sha && format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha)) }}
          PYTHON: ${{ steps.setup.outputs.python || 'python' }}
        run: |
          "$PYTHON" -I -m venv "$RUNNER_TEMP/$XPU_CI_RUN/venv"
          "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m pip install --quiet "${PACKAGE:?set the input package}"

      - name: Bisect
        continue-on-error: true # a search that ends with no commit says why in the tracking issue
        working-directory: ${{ steps.setup.outputs.directory || '.' }}
        env:
          JOB_CLUSTERS: ${{ matrix.clusters }}
          JOB_CONFIG: ${{ inputs.config }}
          JOB_MINUTES: ${{ inputs.minutes }}
          JOB_PLATFORM: ${{ matrix.platform }}
          JOB_PYTHON: ${{ steps.setup.outputs.python || 'python' }}
          JOB_SUITE: ${{ matrix.suite }}
        run: |
          read -ra clusters <<< "$JOB_CLUSTERS"
          exec "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m ci blame "${clusters[@]}" --recent 1 --config "$JOB_CONFIG" \
            --platform "$JOB_PLATFORM" --suite "$JOB_SUITE" --python "$JOB_PYTHON" --minutes "$JOB_MINUTES" \
            --state "$RUNNER_TEMP/$XPU_CI_RUN/state" --out "$RUNNER_TEMP/$XPU_CI_RUN/$JOB_PLATFORM.$JOB_SUITE/blame.json" \
            --logs "$RUNNER_TEMP/$XPU_CI_RUN/$JOB_PLATFORM.$JOB_SUITE/logs"

      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-blame-${{ matrix.platform }}.${{ matrix.suite }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/${{ matrix.platform }}.${{ matrix.suite }}
          if-no-files-found: error
          retention-days: 30

      # Else the runner cannot delete what root wrote, and the next job meets it.
      - name: Give the files back to the runner's account
        if: always() && job.container.id
        run: if [ "$(id -u)" = 0 ]; then chown -R --reference="$RUNNER_TEMP" "$GITHUB_WORKSPACE" "$RUNNER_TEMP" "$RUNNER_TOOL_CACHE"; fi

  track:
    needs: [find, bisect]
    if: ${{ !cancelled() && needs.find.result == 'success' && needs.find.outputs.searches != '[]' }}
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 20
    permissions:
      contents: read
      issues: write # the tracking issues
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 1000
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - *install

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: xpu-ci-blame-*
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/blames

      - name: Update the tracking issues
        env:
          GITHUB_TOKEN: ${{ github.token }}
          CONFIG: ${{ inputs.config }}
          STATE_BRANCH: ${{ inputs.state-branch }}
        run: |
          mapfile -t blames < <(find "$RUNNER_TEMP/$XPU_CI_RUN/blames" -maxdepth 2 -name blame.json | sort -V)
          ci state pull --state "$RUNNER_TEMP/$XPU_CI_RUN/state" --branch "$STATE_BRANCH"
          ci track --config "$CONFIG" --state "$RUNNER_TEMP/$XPU_CI_RUN/state" "${blames[@]/#/--blame=}"
