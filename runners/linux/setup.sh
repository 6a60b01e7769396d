#!/usr/bin/env bash
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$here/common.sh"

usage() {
  cat <<'TEXT'
Checks this machine, then adds xpu-ci's job hooks to a GitHub Actions runner. Safe to run again.

Usage: setup.sh --runner DIR --platform NAME [--config FILE] [--ci EXE] [--python EXE] [--force]

  --runner DIR     the folder that holds the runner's config.sh
  --platform NAME  the platform that this machine serves
  --config FILE    a configuration that defines it  [default: runners/NAME.yaml]
  --ci EXE         the xpu-ci command  [default: ci, on PATH]
  --python EXE     a Python with torch, to probe the devices  [default: that of xpu-ci]
  --force          replace job hooks that are not xpu-ci's
TEXT
}

refuse() {
  echo "error: $1" >&2
  exit 2
}

# Links are not followed: the Python of a virtual environment is one.
absolute_program() {
  local found
  found=$(type -P -- "$1") || refuse "$1: no such program"
  realpath --no-symlinks -- "$found"
}

# The lines of .env as the runner reads them: without a byte order mark, and each with an end.
env_lines() {
  if [[ -e $env_file ]]; then
    LC_ALL=C sed -e '1s/^\xEF\xBB\xBF//' -e 's/\r$//' -- "$env_file" | awk 1
  fi
}

refuse_other_hooks() {
  local line
  while IFS= read -r line; do
    case $line in
      ACTIONS_RUNNER_HOOK_JOB_STARTED=*/linux/job-started.sh) ;;
      ACTIONS_RUNNER_HOOK_JOB_COMPLETED=*/linux/job-completed.sh) ;;
      ACTIONS_RUNNER_HOOK_JOB_STARTED=?* | ACTIONS_RUNNER_HOOK_JOB_COMPLETED=?*)
        refuse "$env_file: ${line%%=*} names another script; --force replaces it"
        ;;
    esac
  done < <(env_lines)
}

write_env() {
  local ours='^(ACTIONS_RUNNER_HOOK_JOB_(STARTED|COMPLETED)|XPU_CI_HOOK_(CI|CONFIG|PLATFORM|PYTHON))='
  draft=$env_file.$$.tmp
  trap 'rm -f -- "$draft"' EXIT
  if [[ -e $env_file ]]; then
    cp -p -- "$env_file" "$draft" # keeps the owner and mode: the file may hold a proxy's password
  fi
  {
    env_lines | LC_ALL=C sed -E "/$ours/d"
    echo "ACTIONS_RUNNER_HOOK_JOB_STARTED=$here/job-started.sh"
    echo "ACTIONS_RUNNER_HOOK_JOB_COMPLETED=$here/job-completed.sh"
    echo "XPU_CI_HOOK_CI=$XPU_CI_HOOK_CI"
    echo "XPU_CI_HOOK_CONFIG=$XPU_CI_HOOK_CONFIG"
    echo "XPU_CI_HOOK_PLATFORM=$XPU_CI_HOOK_PLATFORM"
    echo "XPU_CI_HOOK_PYTHON=$XPU_CI_HOOK_PYTHON"
  } >"$draft"
  mv -- "$draft" "$env_file"
}

declare -A given=([runner]='' [platform]='' [config]='' [ci]=ci [python]='' [force]='')
while (($#)); do
  case $1 in
    --runner=* | --platform=* | --config=* | --ci=* | --python=*)
      set -- "${1%%=*}" "${1#*=}" "${@:2}"
      continue
      ;;
    --runner | --platform | --config | --ci | --python)
      [[ -n ${2:-} && $2 != --* && $2 != *[$'\r\n']* ]] || refuse "$1 needs a value of one line"
      given[${1#--}]=$2
      shift
      ;;
    --force) given[force]=yes ;;
    -h | --help)
      usage
      exit 0
      ;;
    *) refuse "$1: unknown option; see --help" ;;
  esac
  shift
done

[[ -n ${given[runner]} && -n ${given[platform]} ]] || refuse "give --runner and --platform; see --help"
[[ -f ${given[runner]}/config.sh ]] || refuse "${given[runner]}: not a runner's folder, as it has no config.sh"
[[ $here != *[[:space:]\"]* ]] ||
  refuse "$here: the runner cannot start a hook whose path has a space or a quote; run this through a link that has none"
config=${given[config]:-$here/../${given[platform]}.yaml}
[[ -f $config ]] || refuse "$config: no such file; name the platform's configuration with --config"

env_file=$(realpath -- "${given[runner]}/.env")
[[ ! -e $env_file || (-f $env_file && -r $env_file) ]] || refuse "$env_file: not a file that this account can read"
XPU_CI_HOOK_CI=$(absolute_program "${given[ci]}")
XPU_CI_HOOK_CONFIG=$(realpath -- "$config")
XPU_CI_HOOK_PLATFORM=${given[platform]}
XPU_CI_HOOK_PYTHON=${given[python]:+$(absolute_program "${given[python]}")}

[[ -n ${given[force]} ]] || refuse_other_hooks
RUNNER_TEMP=${given[runner]} check_runner || {
  status=$?
  echo "error: the health check did not pass, so $env_file is unchanged" >&2
  exit "$status"
}
write_env
echo "Wrote $env_file. Restart the runner to load it." >&2
