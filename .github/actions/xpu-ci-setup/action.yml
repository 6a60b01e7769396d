name: Set up the example suite
description: Installs torch on a hosted runner. A GPU runner has its own, in the Python given to its setup script.

outputs:
  python:
    description: The Python that runs the tests.
    value: ${{ steps.linux.outputs.python || steps.windows.outputs.python }}
  directory:
    description: The checkout that the tests run in.
    value: .

runs:
  using: composite
  steps:
    - if: runner.environment == 'github-hosted'
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.11"

    - if: runner.environment == 'github-hosted'
      shell: bash
      run: python -m pip install --quiet ".[examples]"

    - id: linux
      if: runner.os != 'Windows'
      shell: bash
      run: echo "python=$XPU_CI_HOOK_PYTHON" >> "$GITHUB_OUTPUT"

    - id: windows
      if: runner.os == 'Windows'
      shell: powershell
      run: |
        "python=$env:XPU_CI_HOOK_PYTHON" | Out-File $env:GITHUB_OUTPUT -Encoding utf8 -Append
