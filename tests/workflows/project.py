"""The end-to-end test's repository: a tiny suite that runs inside upstream's checkout, and imports from it."""

UPLOAD = "actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f"
DOWNLOAD = "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c"

KERNEL = "def double(x):\n    return 2 * x\n"
UPSTREAM = "class TestLoader:\n    def test_loads(self):\n        assert list(range(2)) == [0, 1]\n"

FILES = {
    ".gitignore": "__pycache__/\n",
    "README.md": "A backend.\n",
    "src/kernel.py": KERNEL,
    "src/fast.cpp": "// a kernel\n",
    "test/pytest.ini": "[pytest]\npythonpath = ../src ../../../test\n",
    "test/test_loader_xpu.py": "from test_loader import TestLoader\n",
    "test/test_kernel.py": """\
import os

import pytest
from kernel import double


@pytest.mark.parametrize("x", range(40))
def test_double(x):
    assert double(x) == x + x


def test_is_given_no_token():
    assert not [name for name, value in os.environ.items() if value.startswith("job-token-")]
    assert not {"XPU_CI_SETUP_TOKEN", "XPU_CI_UPSTREAM_COMMIT"} & set(os.environ)
""",
    "matrix/ci.yaml": """\
platforms:
  gpu: {runs-on: [self-hosted, gpu]}
  win: {runs-on: [self-hosted, windows-test], os: windows}
suites:
  ops: {root: ../test, shards: 2, env: {PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"}}
upstream:
  root: ../../..
switches:
  - {only-paths: ["**.md"], run: false}
  - {labels: [windows_ci], platforms: [win], run: true}
  - {platforms: [win], run: false}
""",
    # With $E2E_UNPINNED, it acts as a team that can only install upstream's newest build.
    ".github/actions/xpu-ci-build/action.yml": f"""\
name: Build
description: Settles which commit of upstream is tested.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        commit="$(git -C "$E2E_UPSTREAM" rev-parse "${{E2E_UNPINNED:-${{XPU_CI_UPSTREAM_COMMIT:-HEAD}}}}")"
        mkdir built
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
  directory:
    description: The checkout.
    value: pytorch/third_party/ops
runs:
  using: composite
  steps:
    - uses: {DOWNLOAD}
      with:
        name: build-${{{{ env.XPU_CI_BUILD }}}}
        path: ${{{{ runner.temp }}}}/built
    - id: install
      shell: bash
      run: |
        echo "set up $XPU_CI_PLATFORM/$XPU_CI_SUITE at [$XPU_CI_UPSTREAM_COMMIT]"
        if [ -n "${{E2E_LOSE:-}}" ] && mkdir "$E2E_LOSE" 2> /dev/null; then
          echo "The self-hosted runner lost communication with the server."
          exit 1
        fi
        git -c advice.detachedHead=false clone --quiet . pytorch-own
        git clone --quiet "$E2E_UPSTREAM" pytorch
        git -C pytorch checkout --quiet "$(cat "$RUNNER_TEMP/built/commit.txt")"
        mkdir pytorch/third_party
        mv pytorch-own pytorch/third_party/ops
        echo "python=$E2E_BIN/python" >> "$GITHUB_OUTPUT"
""",
}
