#!/usr/bin/env bash
# Lints the workflows and actions of a repository, by default this one, with no network.
# It needs actionlint, shellcheck, zizmor and check-jsonschema, on PATH or in .tools/bin and .venv/bin.
set -euo pipefail
shopt -s nullglob

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
PATH="$PATH:$root/.tools/bin:$root/.venv/bin"
for tool in actionlint shellcheck zizmor check-jsonschema; do # actionlint passes in silence without shellcheck
  command -v "$tool" > /dev/null || { echo "error: $tool is not installed" >&2; exit 2; }
done

cd "${1:-$root}"
workflows=(.github/workflows/*.y*ml)
actions=(.github/actions/*/action.y*ml)
status=0
actionlint "${workflows[@]}" || status=1
zizmor --offline --quiet --strict-collection "${workflows[@]}" "${actions[@]}" || status=1
check-jsonschema --quiet --builtin-schema vendor.github-workflows "${workflows[@]}" || status=1
check-jsonschema --quiet --builtin-schema vendor.github-actions "${actions[@]}" || status=1
exit "$status"
