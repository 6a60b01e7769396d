"""The repository of the end-to-end test's user: a tiny suite, with a test that imports from upstream."""

UPLOAD = "actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f"
DOWNLOAD = "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c"

KERNEL = "def double(x):\n    return 2 * x\n"
UPSTREAM = "class TestLoader:\n    def test_loads(self):\n        assert list(range(2)) == [0, 1]\n"

FILES = {
    ".gitignore": "/pytorch/\n__pycache__/\n",
    "README.md": "A backend.\n",
    "src/kernel.py": KERNEL,
    "src/fast.cpp": "// a kernel\n",
    "test/pytest.ini": "[pytest]\npythonpath = ../src ../pytorch/test\n",
    "test/test_loader_xpu.py": "from test_loader import TestLoader\n",
    "test/test_kernel.py": """\
import os

import pytest
from kernel import double


@pytest.mark.parametrize("x", range(40))
def test_double(x):
    assert double(x) == x + x


def test_is_given_no_token_and_no_pin():
    assert not [name for name, value in os.environ.items() if value.startswith("job-token-")]
    assert "XPU_CI_SETUP_TOKEN" not in os.environ
""",
    "matrix/ci.yaml": """\
platforms:
  gpu: {runs-on: [self-hosted, gpu]}
  win: {runs-on: [self-hosted, windows-test], os: windows}
suites:
  ops: {root: ../test, shards: 2, env: {PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"}}
upstream:
  root: ../pytorch
switches:
  - {only-paths: ["**.md"], run: false}
  - {labels: [windows_ci], platforms: [win], run: true}
  - {platforms: [win], run: false}
""",
    # With $E2E_UNPINNED, it acts as a team that can only install upstream's newest build.
    ".github/actions/xpu-ci-build/action.yml": f"""\
name: Build
description: Fetches upstream.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        commit="$(git -C "$E2E_UPSTREAM" rev-parse "${{E2E_UNPINNED:-${{XPU_CI_UPSTREAM_COMMIT:-HEAD}}}}")"
        mkdir built
        git -C "$E2E_UPSTREAM" archive "$commit" | tar -x -C built
        echo "$commit" > built/commit.txt
    - uses: {UPLOAD}
      with:
        name: build-${{{{ env.XPU_CI_BUILD }}}}
        path: built
""",
    ".github/actions/xpu-ci-setup/action.yml": f"""\
name: Set up
description: Installs the build.
outputs:
  python:
    description: The Python.
    value: ${{{{ steps.install.outputs.python }}}}
runs:
  using: composite
  steps:
    - uses: {DOWNLOAD}
      with:
        name: build-${{{{ env.XPU_CI_BUILD }}}}
        path: pytorch
    - id: install
      shell: bash
      run: |
        echo "set up $XPU_CI_PLATFORM/$XPU_CI_SUITE at [$XPU_CI_UPSTREAM_COMMIT]"
        if [ -n "${{E2E_LOSE:-}}" ] && mkdir "$E2E_LOSE" 2> /dev/null; then
          echo "The self-hosted runner lost communication with the server."
          exit 1
        fi
        echo "XPU_CI_UPSTREAM_COMMIT=$(cat pytorch/commit.txt)" >> "$GITHUB_ENV"
        echo "python=$E2E_BIN/python" >> "$GITHUB_OUTPUT"
""",
}
