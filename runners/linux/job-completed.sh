#!/usr/bin/env bash
# ACTIONS_RUNNER_HOOK_JOB_COMPLETED: ends what the job left running.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

clean_runner
