<#
.SYNOPSIS
Checks this machine, then adds xpu-ci's job hooks to a GitHub Actions runner. Safe to run again.
.PARAMETER Runner
The folder that holds the runner's config.cmd.
.PARAMETER Platform
The platform that this machine serves.
.PARAMETER Config
A configuration that defines it. The default is runners\PLATFORM.yaml.
.PARAMETER Ci
The xpu-ci command. The default is ci, on PATH.
.PARAMETER Python
A Python with torch, to probe the devices. The default is that of xpu-ci.
.PARAMETER Force
Replaces job hooks that are not xpu-ci's.
#>
[CmdletBinding()]
param([string] $Runner, [string] $Platform, [string] $Config, [string] $Ci = 'ci', [string] $Python, [switch] $Force)

. (Join-Path $PSScriptRoot 'common.ps1')

function Exit-Setup([string] $Cause, [int] $Status = 2) {
    [Console]::Error.WriteLine("error: $Cause")
    exit $Status
}

function Resolve-Program([string] $Name) {
    if (Test-Path -LiteralPath $Name -PathType Leaf) {
        return Convert-Path -LiteralPath $Name
    }
    $found = @(Get-Command -Name $Name -CommandType Application -ErrorAction SilentlyContinue)
    if (-not $found) { Exit-Setup "${Name}: no such program" }
    $found[0].Path
}

function Assert-NoOtherHook([string] $EnvFile, [string[]] $Lines) {
    foreach ($line in $Lines) {
        $isHook = $line -match '^ACTIONS_RUNNER_HOOK_JOB_(STARTED|COMPLETED)=.'
        if ($isHook -and $line -notmatch "[\\/]windows[\\/]job-$($Matches[1])\.ps1$") {
            Exit-Setup "${EnvFile}: $($line.Split('=')[0]) names another script; -Force replaces it"
        }
    }
}

function Write-EnvFile([string] $EnvFile, [string[]] $Lines, $Settings) {
    $kept = @($Lines | Where-Object { $Settings.Keys -notcontains $_.Split('=')[0] })
    $added = @($Settings.GetEnumerator() | ForEach-Object { "$($_.Key)=$($_.Value)" })
    # In place, which keeps who may read the file: it may hold a proxy's password.
    [System.IO.File]::WriteAllLines($EnvFile, [string[]] ($kept + $added))
}

if (-not $Runner -or -not $Platform) { Exit-Setup 'give -Runner and -Platform; see Get-Help' }
if ("$Platform$Config$Ci$Python" -match '["\r\n]') { Exit-Setup 'a value must be one line with no double quote' }
if (-not (Test-Path -LiteralPath ([System.IO.Path]::Combine($Runner, 'config.cmd')) -PathType Leaf)) {
    Exit-Setup "${Runner}: not a runner's folder, as it has no config.cmd"
}
if ($PSScriptRoot.Contains("'")) {
    Exit-Setup "${PSScriptRoot}: the runner cannot start a hook whose path has a quote; move these scripts"
}
if (-not $Config) { $Config = Join-Path (Split-Path -Parent $PSScriptRoot) "$Platform.yaml" }
if (-not (Test-Path -LiteralPath $Config -PathType Leaf)) {
    Exit-Setup "${Config}: no such file; name the platform's configuration with -Config"
}

$envFile = Join-Path (Convert-Path -LiteralPath $Runner) '.env'
$lines = @(if ([System.IO.File]::Exists($envFile)) { [System.IO.File]::ReadAllLines($envFile) })
$settings = [ordered] @{
    ACTIONS_RUNNER_HOOK_JOB_STARTED   = Join-Path $PSScriptRoot 'job-started.ps1'
    ACTIONS_RUNNER_HOOK_JOB_COMPLETED = Join-Path $PSScriptRoot 'job-completed.ps1'
    XPU_CI_HOOK_CI                    = Resolve-Program $Ci
    XPU_CI_HOOK_CONFIG                = Convert-Path -LiteralPath $Config
    XPU_CI_HOOK_PLATFORM              = $Platform
    XPU_CI_HOOK_PYTHON                = if ($Python) { Resolve-Program $Python } else { '' }
}

if (-not $Force) { Assert-NoOtherHook $envFile $lines }
foreach ($name in $settings.Keys -like 'XPU_CI_*') {
    [Environment]::SetEnvironmentVariable($name, $settings[$name])
}
$status = Test-Runner
if ($status -ne 0) { Exit-Setup "the health check did not pass, so $envFile is unchanged" $status }
Write-EnvFile $envFile $lines $settings
[Console]::Error.WriteLine("Wrote $envFile. Restart the runner to load it.")
exit 0
