name: Stand-in for astral-sh/setup-uv
description: Activates an environment that installs wheels without a network. With $E2E_LOSE, the runner dies here once.
inputs:
  python-version: {required: true}
  activate-environment: {required: true}
  venv-path: {required: true}
  no-project: {default: "false"}
  enable-cache: {default: auto}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VENV: ${{ inputs.venv-path }}
      run: |
        if [ -n "${E2E_LOSE:-}" ] && [ "$GITHUB_JOB" = test ] && mkdir "$E2E_LOSE" 2> /dev/null; then
          echo "The self-hosted runner lost communication with the server."
          exit 1
        fi
        "$E2E_BIN/python" -I -m venv "$VENV"
        ln -s /bin/true "$VENV/bin/uv"
        echo "$VENV/bin" >> "$GITHUB_PATH"
