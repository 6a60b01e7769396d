name: Stand-in for actions/setup-python
description: Puts a Python on PATH that installs xpu-ci without a network.
inputs:
  python-version: {required: true}
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "$E2E_BIN" >> "$GITHUB_PATH"
