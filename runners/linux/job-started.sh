#!/usr/bin/env bash
# ACTIONS_RUNNER_HOOK_JOB_STARTED: frees the devices, then fails the job at once if the runner is sick.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

clean_runner
check_runner || {
  status=$?
  echo "::error::This runner failed its xpu-ci health check, so no test ran"
  exit "$status"
}
