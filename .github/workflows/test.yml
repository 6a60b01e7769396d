# Plans the matrix and runs it, for a pull request, a merge queue, main or a nightly. It writes nothing but artifacts.
# docs/reference/workflows.md describes the inputs, and the set-up action that the calling repository provides.
name: test (reusable)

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
        description: The label of the Linux runner that plans.
        type: string
        default: ubuntu-latest
      platforms:
        description: Outside pull requests, run only these platforms, separated by spaces or commas.
        type: string
        default: ""
      suites:
        description: Outside pull requests, run only these suites, separated by spaces or commas.
        type: string
        default: ""
      pattern:
        description: In a run by hand, run only the tests that match, as for pytest's -k.
        type: string
        default: ""
      upstream:
        description: In a run by hand, the commit, branch or tag of upstream to test against.
        type: string
        default: ""
      fresh-hours:
        description: A push to the default branch leaves out each suite that has a record younger than this.
        type: number
        default: 0
      containers:
        description: A JSON object that gives a platform, or `build-linux`, the `container` of its jobs.
        type: string
        default: "{}"
      build-runs-on:
        description: A JSON object that gives `linux` and `windows` the runner of their build.
        type: string
        default: "{}"
      setup-minutes:
        description: The time limit of the set-up action, and of the build action; at most 360.
        type: number
        default: 240
    secrets:
      setup-token:
        description: Given to the set-up and build actions as XPU_CI_SETUP_TOKEN.
        required: false
    outputs:
      matrix:
        description: The jobs that were planned, for blame.yml.
        value: ${{ jobs.plan.outputs.on-demand && '{"include":[]}' || jobs.plan.outputs.matrix }}

# The plan and base jobs take the permissions that their caller grants: actions, contents, issues and pull requests, to
# read. Naming one here that a caller does not grant would stop the run from starting.

# What a runner fails to delete stays in its temporary folder, so each attempt of a run works in a folder of its own.
env:
  XPU_CI_RUN: xpu-ci-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  plan: # zizmor: ignore[excessive-permissions] the caller's
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 20
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      count: ${{ steps.plan.outputs.count }}
      builds: ${{ steps.plan.outputs.builds }}
      timeouts: ${{ steps.plan.outputs.timeouts }}
      upstream-root: ${{ steps.plan.outputs.upstream-root }}
      has-build: ${{ steps.plan.outputs.has-build }}
      has-wheels: ${{ steps.plan.outputs.has-wheels }}
      base: ${{ steps.plan.outputs.base }}
      wheels-run: ${{ steps.plan.outputs.wheels-run }}
      options: ${{ steps.plan.outputs.options }}
      pinned: ${{ steps.plan.outputs.pinned }}
      upstream: ${{ steps.plan.outputs.upstream }}
      branch: ${{ steps.plan.outputs.branch }}
      on-demand: ${{ steps.plan.outputs.on-demand }}
      # A re-run of the failed jobs does not plan again, so they must ask for the artifacts of this attempt.
      attempt: ${{ steps.plan.outputs.attempt }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 1000 # back to the nearest recorded commit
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

      - name: Plan
        id: plan
        env:
          GITHUB_TOKEN: ${{ github.token }}
          CONFIG: ${{ inputs.config }}
          STATE_BRANCH: ${{ inputs.state-branch }}
          PLATFORMS: ${{ inputs.platforms }}
          SUITES: ${{ inputs.suites }}
          PATTERN: ${{ inputs.pattern }}
          UPSTREAM: ${{ inputs.upstream }}
          FRESH_HOURS: ${{ inputs.fresh-hours }}
          SETUP_MINUTES: ${{ inputs.setup-minutes }}
          QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
          BASE_REF: ${{ github.base_ref || github.event.merge_group.base_ref || github.ref_name }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          out="$RUNNER_TEMP/$XPU_CI_RUN/plan" state="$RUNNER_TEMP/$XPU_CI_RUN/state" branch="${BASE_REF#refs/heads/}"
          base="$GITHUB_SHA" render=() options="" outputs=()
          mkdir -p "$out"
          pulled="$(ci state pull --state "$state" --branch "$STATE_BRANCH" --for "$branch")"
          for name in ${PLATFORMS//,/ }; do render+=(--platform "$name"); done
          for name in ${SUITES//,/ }; do render+=(--suite "$name"); done
          case "$GITHUB_EVENT_NAME" in
            pull_request | merge_group)
              base="${QUEUE_BASE:-$(git rev-parse --verify HEAD^1)}"
              echo "$base" > "$out/base.txt"
              ci github prepare --config "$CONFIG" --out "$out"
              render=(--labels-file "$out/labels.txt" --changed-files "$out/changed.txt")
              options="--base $base" outputs=(pinned=true "base=$base" "wheels-run=$(cat "$out/wheels-run.txt")")
              ;;
            push)
              if [ "$branch" = "$DEFAULT_BRANCH" ]; then render+=(--fresh-hours "$FRESH_HOURS"); fi
              ;;
            schedule) options=--nightly ;;
            workflow_dispatch)
              if [[ ! "$UPSTREAM" =~ ^([[:alnum:]][[:alnum:]_./-]*)?$ ]]; then
                echo "::error::The input upstream is no commit, branch or tag"
                exit 2
              fi
              # It is a nightly if it tests all of a suite, as the nightly does, on a branch that has a state.
              if [ -n "$PATTERN$UPSTREAM" ] || { [ "$branch" != "$DEFAULT_BRANCH" ] && [ "$pulled" = "$STATE_BRANCH" ]; }; then
                echo "This run is on demand" > "$out/unrecorded.txt"
                render+=("--pattern=$PATTERN") outputs=(pinned=true on-demand=true "upstream=$UPSTREAM")
              else
                options=--nightly
              fi
              ;;
            *)
              echo "::error::xpu-ci tests on pull_request, merge_group, push, schedule and workflow_dispatch only"
              exit 2
              ;;
          esac
          touch "$out/first.txt" "$out/changed.txt" # an empty list of changed files means that they are not known
          planned="$(ci matrix render --config "$CONFIG" --state "$state" --base-commit "$base" "${render[@]}" \
            --setup-minutes "$SETUP_MINUTES" --plan-out "$out/plan.json" --format github)"
          if grep -qx count=0 <<< "$planned"; then echo "This run has no jobs" > "$out/unrecorded.txt"; fi
          if [ -d .github/actions/xpu-ci-build ]; then outputs+=(has-build=true); fi
          if git grep -q xpu-ci-wheels "$base" -- .github/actions/xpu-ci-build; then outputs+=(has-wheels=true); fi
          printf '%s\n' "$planned" "options=--base-commit $base $options" "attempt=$GITHUB_RUN_ATTEMPT" \
            "branch=$branch" "${outputs[@]}" >> "$GITHUB_OUTPUT"

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-plan-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/plan
          if-no-files-found: error
          retention-days: 30

      # So that the test jobs need no token, and all see the state that the plan was made from.
      - if: steps.plan.outputs.count != '0'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-state-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/state
          if-no-files-found: error
          retention-days: 30

  build:
    name: build (${{ matrix.os }}-${{ matrix.upstream || 'new' }})
    needs: plan
    if: needs.plan.outputs.count != '0' && needs.plan.outputs.has-build == 'true'
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.builds) }}
    runs-on: ${{ fromJSON(inputs.build-runs-on)[matrix.os] || matrix.runs-on }}
    container: ${{ fromJSON(inputs.containers)[format('build-{0}', matrix.os)] || '' }} # zizmor: ignore[unpinned-images] the caller's
    timeout-minutes: ${{ inputs.setup-minutes }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - &safe-directory
        name: Let the container's user read the checkout
        if: job.container.id
        run: git config --global --add safe.directory "*"

      - name: Build
        uses: ./.github/actions/xpu-ci-build
        env:
          XPU_CI_BUILD: ${{ matrix.os }}-${{ matrix.upstream || 'new' }}
          XPU_CI_UPSTREAM_COMMIT: ${{ needs.plan.outputs.upstream || (needs.plan.outputs.pinned && matrix.upstream) || '' }}
          XPU_CI_BRANCH: ${{ needs.plan.outputs.branch }}
          XPU_CI_SETUP_TOKEN: ${{ secrets.setup-token }}

      - name: Name the wheels' commit
        if: needs.plan.outputs.has-wheels && !needs.plan.outputs.pinned
        continue-on-error: true
        run: git rev-parse HEAD > xpu-ci-wheels/commit.txt

      - name: Keep the wheels for the pull requests that start from this commit
        if: needs.plan.outputs.has-wheels && !needs.plan.outputs.pinned
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-wheels-${{ matrix.os }}
          path: xpu-ci-wheels
          overwrite: true
          retention-days: 7

      # Else the runner cannot delete what root wrote, and the next job meets it.
      - &give-back
        name: Give the files back to the runner's account
        if: always() && job.container.id
        shell: bash
        run: if [ "$(id -u)" = 0 ]; then chown -R --reference="$RUNNER_TEMP" "$GITHUB_WORKSPACE" "$RUNNER_TEMP" "$RUNNER_TOOL_CACHE"; fi

  test:
    name: ${{ matrix.id }} # the report finds a job's log by this
    needs: [plan, build]
    if: >-
      !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.count != '0'
      && (needs.build.result == 'success' || needs.plan.outputs.has-build != 'true')
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runs-on }}
    container: ${{ fromJSON(inputs.containers)[matrix.platform] || '' }} # zizmor: ignore[unpinned-images] the caller's
    timeout-minutes: ${{ fromJSON(needs.plan.outputs.timeouts)[matrix.suite] }}
    permissions:
      contents: read
    steps: &test-steps
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 1000 # back to the nearest recorded commit
          persist-credentials: false

      - *safe-directory

      - &get-plan
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: xpu-ci-plan-${{ needs.plan.outputs.attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/plan

      - &get-state
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: xpu-ci-state-${{ needs.plan.outputs.attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/state

      - if: matrix.wants-base
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: xpu-ci-result-${{ matrix.id }}-${{ matrix.attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/${{ matrix.id }}

      - if: matrix.wants-base
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: xpu-ci-base-${{ matrix.os }}-${{ matrix.upstream || 'new' }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/base

      - name: Set up
        id: setup
        uses: ./.github/actions/xpu-ci-setup
        timeout-minutes: ${{ inputs.setup-minutes }}
        env:
          XPU_CI_PLATFORM: ${{ matrix.platform }}
          XPU_CI_SUITE: ${{ matrix.suite }}
          XPU_CI_BUILD: ${{ matrix.os }}-${{ matrix.upstream || 'new' }}
          # Empty on main, which would otherwise never leave the upstream commit of its first record.
          XPU_CI_UPSTREAM_COMMIT: ${{ needs.plan.outputs.upstream || (needs.plan.outputs.pinned && matrix.upstream) || '' }}
          XPU_CI_BRANCH: ${{ needs.plan.outputs.branch }}
          XPU_CI_SETUP_TOKEN: ${{ secrets.setup-token }}

      # In an environment of its own. -I keeps the tests' PYTHONPATH, and a `ci` of the repository, out of it.
      - name: Install xpu-ci
        if: matrix.os == 'linux'
        shell: bash
        env:
          PACKAGE: ${{ inputs.package || (job.workflow_sha && format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha)) }}
          PYTHON: ${{ steps.setup.outputs.python || 'python' }}
        run: |
          "$PYTHON" -I -m venv "$RUNNER_TEMP/$XPU_CI_RUN/venv"
          "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m pip install --quiet "${PACKAGE:?set the input package}"

      - name: Install xpu-ci (Windows)
        if: matrix.os == 'windows'
        shell: powershell
        env:
          PACKAGE: ${{ inputs.package || (job.workflow_sha && format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha)) }}
          PYTHON: ${{ steps.setup.outputs.python || 'python' }}
        run: |
          & $env:PYTHON -I -m venv "$env:RUNNER_TEMP/$env:XPU_CI_RUN/venv"
          if ($LASTEXITCODE) { exit $LASTEXITCODE }
          & "$env:RUNNER_TEMP/$env:XPU_CI_RUN/venv/Scripts/python.exe" -I -m pip install --quiet $env:PACKAGE

      - name: Look for upstream drift
        if: matrix.os == 'linux' && matrix.dtype == 'other' && matrix.shard == 1 && needs.plan.outputs.upstream-root
        continue-on-error: true
        timeout-minutes: 10
        shell: bash
        working-directory: ${{ steps.setup.outputs.directory || '.' }}
        env:
          CONFIG: ${{ inputs.config }}
          SUITE: ${{ matrix.suite }}
          UPSTREAM: ${{ needs.plan.outputs.upstream-root }}
        run: |
          [ -d "$UPSTREAM" ] || exit 0
          "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m ci drift --config "$CONFIG" --suite "$SUITE" || if [ $? = 1 ]; then
            echo "::warning::Upstream no longer has names that $SUITE imports; this step's log lists them"
          fi

      - name: Test
        if: matrix.os == 'linux'
        shell: bash
        working-directory: ${{ steps.setup.outputs.directory || '.' }}
        env:
          JOB_CONFIG: ${{ inputs.config }}
          JOB_ID: ${{ matrix.id }}
          JOB_OPTIONS: ${{ needs.plan.outputs.options }} ${{ matrix.wants-base && '--resume' || '' }}
          XPU_CI_BASE_WHEELS: ${{ needs.plan.outputs.has-wheels && needs.plan.outputs.base && format('{0}/{1}/base', runner.temp, env.XPU_CI_RUN) || '' }}
          JOB_PYTHON: ${{ steps.setup.outputs.python || 'python' }}
          XPU_CI_CHECK_RUN: ${{ job.check_run_id }} # for a link to this job's log
        # With exec, a cancellation reaches `ci run`, which ends the tests and writes what it has.
        run: |
          read -ra options <<< "$JOB_OPTIONS"
          exec "$RUNNER_TEMP/$XPU_CI_RUN/venv/bin/python" -I -m ci run --job "$JOB_ID" --python "$JOB_PYTHON" --config "$JOB_CONFIG" \
            --plan "$RUNNER_TEMP/$XPU_CI_RUN/plan/plan.json" --first "$RUNNER_TEMP/$XPU_CI_RUN/plan/first.txt" \
            --changed-files "$RUNNER_TEMP/$XPU_CI_RUN/plan/changed.txt" --state "$RUNNER_TEMP/$XPU_CI_RUN/state" \
            --out "$RUNNER_TEMP/$XPU_CI_RUN/$JOB_ID" "${options[@]}"

      - name: Test (Windows)
        if: matrix.os == 'windows'
        shell: powershell
        working-directory: ${{ steps.setup.outputs.directory || '.' }}
        env:
          JOB_CONFIG: ${{ inputs.config }}
          JOB_ID: ${{ matrix.id }}
          JOB_OPTIONS: ${{ needs.plan.outputs.options }} ${{ matrix.wants-base && '--resume' || '' }}
          XPU_CI_BASE_WHEELS: ${{ needs.plan.outputs.has-wheels && needs.plan.outputs.base && format('{0}/{1}/base', runner.temp, env.XPU_CI_RUN) || '' }}
          JOB_PYTHON: ${{ steps.setup.outputs.python || 'python' }}
          XPU_CI_CHECK_RUN: ${{ job.check_run_id }}
        run: |
          $options = -split $env:JOB_OPTIONS
          & "$env:RUNNER_TEMP/$env:XPU_CI_RUN/venv/Scripts/python.exe" -I -m ci run --job $env:JOB_ID --python $env:JOB_PYTHON --config $env:JOB_CONFIG `
            --plan "$env:RUNNER_TEMP/$env:XPU_CI_RUN/plan/plan.json" --first "$env:RUNNER_TEMP/$env:XPU_CI_RUN/plan/first.txt" `
            --changed-files "$env:RUNNER_TEMP/$env:XPU_CI_RUN/plan/changed.txt" --state "$env:RUNNER_TEMP/$env:XPU_CI_RUN/state" `
            --out "$env:RUNNER_TEMP/$env:XPU_CI_RUN/$env:JOB_ID" @options

      - if: always() && (!matrix.wants-base || job.status == 'success')
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-result-${{ matrix.id }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/${{ matrix.id }}
          if-no-files-found: ignore # the report counts the job as missing, and reads its log
          overwrite: ${{ matrix.wants-base || false }}
          retention-days: 30

      - if: needs.plan.outputs.has-wheels && needs.plan.outputs.base && !matrix.wants-base && !cancelled()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-wants-base-${{ matrix.id }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/${{ matrix.id }}/wants-base.txt
          if-no-files-found: ignore
          retention-days: 1

      - *give-back

  # Most pull requests end here. The jobs below run only where a failure cannot be judged without a build of the base.
  wanted:
    needs: [plan, test]
    if: >-
      !cancelled() && needs.test.result != 'skipped' && needs.plan.outputs.has-wheels && needs.plan.outputs.base
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 10
    permissions: {}
    outputs:
      matrix: ${{ steps.choose.outputs.matrix }}
      builds: ${{ steps.choose.outputs.builds }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: xpu-ci-wants-base-*-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/wanted

      - name: Choose the jobs that want the base
        id: choose
        shell: bash
        env:
          MATRIX: ${{ needs.plan.outputs.matrix }}
          BUILDS: ${{ needs.plan.outputs.builds }}
        run: |
          python3 -I - "$RUNNER_TEMP/$XPU_CI_RUN/wanted" >> "$GITHUB_OUTPUT" <<'END'
          import json, os, pathlib, re, sys

          notes = (file.read_text() for file in pathlib.Path(sys.argv[1]).rglob("wants-base.txt"))
          tested = dict(re.match(r"(.*)\n?([0-9a-f]{40}|)", note).groups() for note in notes)
          again = {"wants-base": True, "attempt": os.environ["GITHUB_RUN_ATTEMPT"]}
          jobs = [{**job, **again} for job in json.loads(os.environ["MATRIX"])["include"] if job["id"] in tested]
          # With no record to pin it, upstream may have moved on since the change was built.
          wanted = {(job["os"], job["upstream"]): job["upstream"] or tested[job["id"]] for job in jobs}
          builds = json.loads(os.environ["BUILDS"])["include"]
          builds = [{**each, "tested": wanted[key]} for each in builds if (key := (each["os"], each["upstream"])) in wanted]
          for name, entries in [("matrix", jobs), ("builds", builds)] * bool(jobs):
              print(f"{name}={json.dumps({'include': entries})}")
          END

  base: # zizmor: ignore[excessive-permissions] the caller's
    name: base (${{ matrix.os }}-${{ matrix.upstream || 'new' }})
    needs: [plan, wanted]
    if: ${{ !cancelled() && needs.wanted.outputs.builds }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.wanted.outputs.builds || '{"include":[{"os":"none","runs-on":"none"}]}') }}
    runs-on: ${{ fromJSON(inputs.build-runs-on)[matrix.os] || matrix.runs-on }}
    container: ${{ fromJSON(inputs.containers)[format('build-{0}', matrix.os)] || '' }} # zizmor: ignore[unpinned-images] the caller's
    timeout-minutes: ${{ inputs.setup-minutes }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.plan.outputs.base }}
          persist-credentials: false

      - *safe-directory

      - name: Take the wheels of the base's own run
        id: kept
        if: needs.plan.outputs.wheels-run
        continue-on-error: true # They may have just expired, or be for another system.
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: xpu-ci-wheels-${{ matrix.os }}
          path: xpu-ci-wheels
          run-id: ${{ needs.plan.outputs.wheels-run }}
          github-token: ${{ github.token }}

      - name: See that they hold the upstream that was tested
        id: fits
        if: steps.kept.outcome == 'success'
        shell: bash
        env:
          TESTED: ${{ matrix.tested }}
        run: |
          if [ ! -f xpu-ci-wheels/upstream.txt ] || grep -qF "$TESTED" xpu-ci-wheels/upstream.txt; then
            echo fits=true >> "$GITHUB_OUTPUT"
          else
            rm -r xpu-ci-wheels
          fi

      - name: Build
        if: ${{ !steps.fits.outputs.fits }}
        uses: ./.github/actions/xpu-ci-build
        env:
          XPU_CI_BUILD: base-${{ matrix.os }}-${{ matrix.upstream || 'new' }}
          XPU_CI_UPSTREAM_COMMIT: ${{ matrix.tested }}
          XPU_CI_BRANCH: ${{ needs.plan.outputs.branch }}
          XPU_CI_SETUP_TOKEN: ${{ secrets.setup-token }}

      - name: Name the wheels' commit
        if: ${{ !steps.fits.outputs.fits }}
        run: git rev-parse HEAD > xpu-ci-wheels/commit.txt

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: xpu-ci-base-${{ matrix.os }}-${{ matrix.upstream || 'new' }}
          path: xpu-ci-wheels
          overwrite: true
          retention-days: 7

      - *give-back

  # It goes on from the job's results, so only the reruns run.
  rerun:
    name: rerun (${{ matrix.id }})
    needs: [plan, wanted, base]
    if: ${{ !cancelled() && needs.wanted.outputs.matrix }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.wanted.outputs.matrix || '{"include":[{"id":"none","runs-on":"none"}]}') }}
    runs-on: ${{ matrix.runs-on }}
    container: ${{ fromJSON(inputs.containers)[matrix.platform] || '' }} # zizmor: ignore[unpinned-images] the caller's
    timeout-minutes: ${{ fromJSON(needs.plan.outputs.timeouts)[matrix.suite] }}
    permissions:
      contents: read
    steps: *test-steps

  # A run on demand is not recorded and has no pull request, so its results are shown here.
  summary:
    needs: [plan, test]
    if: ${{ !cancelled() && needs.plan.outputs.on-demand && needs.test.result != 'skipped' }}
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      contents: read
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 1000 # back to the nearest recorded commit
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - *install

      - *get-plan

      - *get-state

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: xpu-ci-result-*
          path: ${{ runner.temp }}/${{ env.XPU_CI_RUN }}/results

      - name: Say what got worse
        env:
          CONFIG: ${{ inputs.config }}
        run: |
          own="$RUNNER_TEMP/$XPU_CI_RUN"
          ci state judge "$own/results" --on-demand --run-id "$GITHUB_RUN_ID" --config "$CONFIG" \
            --plan "$own/plan/plan.json" --state "$own/state" | tee -a "$GITHUB_STEP_SUMMARY"
