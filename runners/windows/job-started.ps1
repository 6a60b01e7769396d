# ACTIONS_RUNNER_HOOK_JOB_STARTED: frees the devices, then fails the job at once if the runner is sick.
. (Join-Path $PSScriptRoot 'common.ps1')

Clear-Runner
$status = Test-Runner
if ($status -ne 0) {
    Write-Output '::error::This runner failed its xpu-ci health check, so no test ran'
}
exit $status
