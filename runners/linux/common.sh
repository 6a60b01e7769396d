# shellcheck shell=bash
# Calls xpu-ci as the XPU_CI_HOOK_* variables say. setup.sh writes them to the runner's .env.

# The runner puts no time limit on a hook, and starts it in the workspace, which an earlier job may have filled.
# RUNNER_TEMP is on the same disk, whose free space the check measures.
ci_runner() {
  local seconds=${XPU_CI_HOOK_SECONDS:-600} status=0
  (
    cd -- "${RUNNER_TEMP:-.}" &&
      exec timeout --kill-after=10 "$seconds" "${XPU_CI_HOOK_CI:?run setup.sh}" runner "$@"
  ) </dev/null || status=$?
  if ((status == 124 || status == 137)); then
    echo "error: ci runner $1 was killed; its limit is $seconds seconds" >&2
    return 3
  fi
  return "$status"
}

check_runner() {
  local options=(--config "${XPU_CI_HOOK_CONFIG:?run setup.sh}" --platform "${XPU_CI_HOOK_PLATFORM:?run setup.sh}")
  if [[ -n ${XPU_CI_HOOK_PYTHON:-} ]]; then
    options+=(--python "$XPU_CI_HOOK_PYTHON")
  fi
  ci_runner check "${options[@]}"
}

# Only the check decides whether a runner is fit, and a job that has ended keeps its result.
clean_runner() {
  ci_runner clean || echo "::warning::xpu-ci could not clean this runner"
}
