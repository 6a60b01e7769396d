# Calls xpu-ci as the XPU_CI_HOOK_* variables say. setup.ps1 writes them to the runner's .env.
# The runner falls back to Windows PowerShell 5.1, so these scripts keep to what that has.
Set-StrictMode -Version Latest
$ErrorActionPreference = 'Stop'

# Returns the exit code. The runner puts no time limit on a hook, and starts it in the workspace, which an earlier
# job may have filled. RUNNER_TEMP is on the same disk, whose free space the check measures.
function Invoke-CiRunner([string[]] $Words) {
    $seconds = if ($env:XPU_CI_HOOK_SECONDS) { [int] $env:XPU_CI_HOOK_SECONDS } else { 600 }
    if (-not $env:XPU_CI_HOOK_CI -or -not (Test-Path -LiteralPath $env:XPU_CI_HOOK_CI -PathType Leaf)) {
        [Console]::Error.WriteLine('error: XPU_CI_HOOK_CI names no program; run setup.ps1')
        return 2
    }
    $start = New-Object System.Diagnostics.ProcessStartInfo
    $start.FileName = $env:XPU_CI_HOOK_CI
    $start.Arguments = (@('runner') + $Words | ForEach-Object { '"{0}"' -f $_ }) -join ' '
    $start.WorkingDirectory = if ($env:RUNNER_TEMP) { $env:RUNNER_TEMP } else { Split-Path -Parent $env:XPU_CI_HOOK_CI }
    $start.UseShellExecute = $false
    $process = [System.Diagnostics.Process]::Start($start)
    if ($process.WaitForExit($seconds * 1000)) {
        return $process.ExitCode
    }
    if ($PSVersionTable.PSVersion.Major -ge 7) {
        $process.Kill($true)
    } else {
        taskkill /T /F /PID $process.Id | Out-Null
    }
    [Console]::Error.WriteLine("error: ci runner $($Words[0]) was killed; its limit is $seconds seconds")
    return 3
}

function Test-Runner {
    $words = @('check', '--config', $env:XPU_CI_HOOK_CONFIG, '--platform', $env:XPU_CI_HOOK_PLATFORM)
    if ($env:XPU_CI_HOOK_PYTHON) {
        $words += '--python', $env:XPU_CI_HOOK_PYTHON
    }
    Invoke-CiRunner $words
}

# Only the check decides whether a runner is fit, and a job that has ended keeps its result.
function Clear-Runner {
    try {
        $status = Invoke-CiRunner @('clean')
    } catch {
        [Console]::Error.WriteLine("error: $($_.Exception.Message)")
        $status = 2
    }
    if ($status -ne 0) {
        Write-Output '::warning::xpu-ci could not clean this runner'
    }
}
