# ACTIONS_RUNNER_HOOK_JOB_COMPLETED: ends what the job left running.
. (Join-Path $PSScriptRoot 'common.ps1')

Clear-Runner
exit 0
