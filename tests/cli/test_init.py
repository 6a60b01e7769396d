import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ci.config.load import load_config
from ci.errors import InputError
from ci.init import write as flow
from ci.init.choose import InitOptions
from ci.init.pin import own_commit
from ci.known.load import load_known
from ci.model import Environment
from ci.plan.switches import switched_on
from ci.state.planning import all_pairs

ROOT = Path(__file__).resolve().parents[2]
SHA = "0123456789abcdef0123456789abcdef01234567"
USES = f"acme/xpu-ci@{SHA}"
TEST = "def test_one():\n    pass\n"
WRITTEN = [
    "matrix/ci.yaml",
    ".github/actions/xpu-ci-setup/action.yml",
    ".github/workflows/xpu-ci.yml",
    ".github/workflows/xpu-ci-report.yml",
]

PLATFORMS = ["pvc-linux=self-hosted,pvc", "arc-windows=self-hosted,windows-test"]
OPS = "import torch\nfrom torchvision import ops\ninstantiate_device_type_tests(TestOps, globals(), only_for='xpu')\n"
BACKEND = {
    "docs/figure.png": "",
    "src/add.cpp": "",
    "tools/lint/test_rules.py": TEST,
    "test/gpu/test_ops.py": OPS,
    "test/gpu/skip_list_common.py": "skip_dict = {'test_ops.py': ('test_all',)}\n",
    "test/gpu/skip_list_win.py": "skip_dict = {'test_ops.py': ('test_win',)}\n",
    "test/gpu/skip_list_win_lnl.py": "skip_dict = {'test_ops.py': ('test_lnl',)}\n",
    "test/gpu/pvc_skips.py": "skip_dict = {'test_ops.py': ('test_pvc',)}\n",
    "test/gpu/run_with_skip.py": "from skip_list_common import skip_dict\n",
    "ci/build_all.sh": "cd $WORKSPACE/pytorch && python setup.py bdist_wheel\n",
    "ci/build_win.py": "# makes a wheel\n",
    ".github/ISSUE_TEMPLATE/skip.yml": "labels: [flaky]\nbody: 'Cases:'\n",
    ".github/workflows/broken.yml": "jobs: [",
    ".github/workflows/odd.yml": "on: push\njobs: {a: {steps: [x, {run: [y]}]}, b: c}\n",
    ".github/workflows/pull.yml": """\
on: {pull_request: {branches: [main, "stable-*"]}}
jobs:
  build: {uses: ./.github/workflows/build.yml, with: {runner: builder}}
  test:
    if: "!contains(github.event.pull_request.labels.*.name, 'disable_win')"
    runs-on: gpu
    steps:
      - name: op_ut
        run: |
          export SLOW=1
          cd pytorch/third_party/mine/test/gpu
          gh issue list --label flaky_windows --label flaky_other
  rare: {container: {image: "driver:1", options: --device=/dev/dri}, steps: [{run: x}]}
  usual:
    container:
      image: "driver:2"
      volumes: ["${{ github.workspace }}:/w", "/data:/data"]
      options: --device=/dev/dri
        --shm-size=8g
    steps: [{run: x}]
  again: {container: {image: "driver:2", options: --device=/dev/dri}, steps: [{run: x}]}
""",
    ".github/workflows/build.yml": """\
on:
  workflow_call:
    inputs: {runner: {required: true}, python: {default: "3.10"}}
jobs:
  linux:
    runs-on: ${{ inputs.runner }}
    container: {image: "builder:1"}
    steps:
      - run: "# ci/build_win.py"
      - name: Build
        run: |
          export JOBS=8
          source /opt/compiler/enable
          ${{ github.workspace }}/mine/ci/build_all.sh
      - {name: Build Triton, run: make}
  other:
    runs-on: win-builder
    steps:
      - shell: cmd
        run: |
          call conda create -n b python=${{ inputs.python }} -y
          call conda create -n ${{ github.sha }}
          python ci\\build_win.py
""",
}


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def init(**given):
        given = {"config": Path("matrix/ci.yaml")} | given
        return "\n".join(flow.init(tmp_path.resolve(), InitOptions(**given)))

    return init


def suites(config="matrix/ci.yaml"):
    return {name: (suite.root, suite.paths) for name, suite in load_config(Path(config)).suites.items()}


def read(name):
    return yaml.safe_load(Path(name).read_text(encoding="utf-8"))


def test_what_it_writes_runs_the_repositorys_tests(ci, git, write, tmp_path):
    git("init", "--quiet")
    write("tests/test_a.py", TEST)
    done = ci("init", cwd=tmp_path / "tests")
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.splitlines()[:4] == [f"wrote {name}" for name in WRITTEN]
    assert [job["id"] for job in json.loads(ci("matrix", "render").stdout)["include"]] == ["cpu.tests.other.1"]
    checked = ci("check", "--format", "json", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (checked.returncode, json.loads(checked.stdout)["totals"]["passed"]) == (0, 1)


@pytest.mark.parametrize("kind", ["nested", "plain"])
def test_what_it_writes_passes_the_linters(init, git, write, tmp_path, kind):
    path = os.pathsep.join([os.environ["PATH"], str(ROOT / ".tools/bin"), str(ROOT / ".venv/bin")])
    tools = "bash", "actionlint", "shellcheck", "zizmor", "check-jsonschema"
    if not all(shutil.which(tool, path=path) for tool in tools):
        pytest.skip("needs the workflow linters")
    git("init", "--quiet")
    for name, text in BACKEND.items() if kind == "nested" else ():
        write(name, text)
    init(platforms=PLATFORMS, shadow=True)
    for name in (name for name in BACKEND if name.startswith(".github/workflows")):
        Path(name).unlink(missing_ok=True)
    for action in tmp_path.glob(".github/actions/xpu-ci-*/action.yml"):
        for step in (step for step in read(action)["runs"]["steps"] if step.get("shell") == "python"):
            compile(step["run"], step["name"], "exec")
    done = subprocess.run(["bash", ROOT / "scripts/lint_workflows.sh", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["test/test_a.py", "test/nn/test_b.py"], {"test": (".", ("test",))}),
        (["test/xpu/test_a.py", "test/xpu/nn/test_b.py"], {"xpu": ("test/xpu", (".",))}),
        (["a/tests/test_a.py", "b/tests/b_test.py"], {"tests": ("a/tests", (".",)), "b-tests": ("b/tests", (".",))}),
        (["test_a.py", "unit/test_b.py"], {"tests": (".", ("test_a.py",)), "unit": (".", ("unit",))}),
        (["my tests: é/test_a.py"], {"my-tests": (".", ("my tests: é",))}),
        (["no/test_a.py", "third_party/x/test_b.py", ".hidden/test_c.py"], {"no": (".", ("no",))}),
        (["tests/test_a.py", "env/pyvenv.cfg", "env/lib/test_b.py"], {"tests": (".", ("tests",))}),
    ],
)
def test_suites_are_found(init, write, files, expected):
    if os.name == "nt" and ":" in files[0]:
        pytest.skip("no such name on Windows")
    for name in files:
        write(name, TEST)
    assert "no test files" not in init()
    assert suites() == expected


def test_a_repository_with_no_tests_gets_a_warning(init):
    assert "found no test files" in init()
    assert suites() == {"tests": (".", ("tests",))}


def test_the_repository_is_read_for_its_branch_device_runners_and_requirements(init, git, write):
    git("init", "--quiet", "--initial-branch=trunk")
    write("test/test_ops_cuda.py", "import torch\n")
    write("requirements.txt", "")
    write("third_party/pytorch/README.md", "")
    write(
        ".github/workflows/old.yml", "jobs:\n  a:\n    runs-on: [self-hosted, h100]\n  b:\n    runs-on: ubuntu-24.04\n"
    )
    init(platforms=["gpu=self-hosted", "Arc-Windows = a, b,", "darwin=c"])
    config = load_config(Path("matrix/ci.yaml"))
    assert {name: (each.runs_on, each.os, each.device) for name, each in config.platforms.items()} == {
        "gpu": (("self-hosted",), "linux", "cuda"),
        "Arc-Windows": (("a", "b"), "windows", "cuda"),
        "darwin": (("c",), "linux", "cuda"),
    }
    assert config.upstream.root == "third_party/pytorch"
    assert "runner labels: h100\n" in Path("matrix/ci.yaml").read_text()
    assert read(WRITTEN[2])[True]["push"] == {"branches": ["trunk", "release/**"]}
    assert (
        Path(WRITTEN[1]).read_text().count('"pytest", "torch", "numpy", "expecttest", "-r", "requirements.txt"]') == 1
    )


def test_another_configuration_reaches_every_workflow(init, write):
    write("test/xpu/test_a.py", TEST)
    init(config=Path(".ci/xpu/ci.yaml"), suites=["ops=test\\xpu\\"], shadow=True)
    assert suites(".ci/xpu/ci.yaml") == {"ops": ("test/xpu", (".",))}
    jobs = read(WRITTEN[2])["jobs"] | read(WRITTEN[3])["jobs"]
    assert [job["with"]["config"] for job in jobs.values() if "uses" in job] == [".ci/xpu/ci.yaml"] * 3
    assert load_config(Path(".ci/xpu/ci.yaml")).github.shadow


def test_skip_lists_are_used_as_they_are_and_a_platforms_own_is_suggested_where_none_fits(init, write):
    for folder in "test/xpu", "test/xpu/extended", "test/xpu/nn", "test/own":
        write(f"{folder}/test_a.py", TEST)
    for name in "xpu/skip_list_common", "xpu/skip_list_arc", "xpu/extended/skip_list_common", "own/skip_list":
        write(f"test/{name}.py", "skip_dict = {'test_a.py': None}\n")
    init()
    assert list(suites()) == ["own", "xpu", "extended"]
    assert [(each.file, each.lists_files) for each in load_config(Path(WRITTEN[0])).known.skip_lists] == [
        ("test/own/skip_list.py", False),
        ("test/xpu/extended/skip_list_common.py", True),
        ("test/xpu/skip_list_common.py", True),
    ]
    assert "# - {file: ../test/xpu/skip_list_arc.py, platforms: [NAME]}" in Path(WRITTEN[0]).read_text()


def test_nothing_is_replaced_until_it_is_asked_for(init, write):
    mine = write("matrix/ci.yaml", "mine")
    assert "kept matrix/ci.yaml as it is; --force replaces it" in init()
    assert mine.read_text() == "mine"
    said = init(force=True)
    assert "replaced matrix/ci.yaml" in said and said.count("replaced") == 1
    assert suites()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"uses": "xpu-ci"}, "--uses: write OWNER/REPOSITORY"),
        ({"platforms": ["pvc"]}, "--platform: write NAME=LABEL"),
        ({"platforms": ["a b=c"]}, "--platform: write NAME=LABEL"),
        ({"platforms": ["a=,"]}, "at least one runner label"),
        ({"platforms": ["a=b", "A=c"]}, "given twice"),
        ({"device": "xpu"}, "with --platform"),
        ({"suites": ["ops=absent"]}, "not a folder"),
        ({"suites": ["ops=.."]}, "outside the repository"),
        ({"config": Path("../ci.yaml")}, "outside the repository"),
    ],
)
def test_bad_options_write_nothing(init, tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        init(**given)
    assert list(tmp_path.iterdir()) == []


def test_a_copy_of_another_owner_cannot_use_the_repositorys_runners(init, git):
    git("init", "--quiet")
    git("remote", "add", "origin", "git@example.invalid:team/ops.git")
    assert "leave out --uses" in init(platforms=["pvc=pvc"], uses=USES)
    assert "--uses" not in init(platforms=["pvc=pvc"], uses=f"Team/xpu-ci@{SHA}")


@pytest.fixture
def installed(monkeypatch, write):
    def installed(origin):
        folder = write("xpu_ci.dist-info/direct_url.json", json.dumps(origin)).parent
        monkeypatch.setattr(importlib.metadata, "distribution", lambda name: importlib.metadata.Distribution.at(folder))

    return installed


def packages():
    copies = Path(".github/workflows").glob("_xpu-ci-*.yml")
    return [read(path)[True]["workflow_call"]["inputs"]["package"]["default"] for path in copies]


def test_the_copies_install_the_commit_that_pip_installed_and_one_command_updates_them(init, installed, tmp_path):
    with pytest.raises(InputError, match="no copies to update"):
        list(flow.update(tmp_path))
    installed({"url": "file:///xpu_ci.whl", "archive_info": {}})
    init()
    [wheel] = set(packages())
    assert Path(wheel).is_file()
    assert read(WRITTEN[2])["jobs"]["test"]["uses"] == "./.github/workflows/_xpu-ci-test.yml"
    Path(WRITTEN[2]).write_text("mine")

    installed({"url": "https://example.invalid/acme/xpu-ci.git", "vcs_info": {"vcs": "git", "commit_id": SHA}})
    assert "--update replaces it" in init()
    assert f"removed {wheel}" in list(flow.update(tmp_path))
    assert set(packages()) == {f"git+https://example.invalid/acme/xpu-ci.git@{SHA}"}
    assert "workflow_sha" not in "".join(path.read_text() for path in Path(".github/workflows").iterdir())
    assert Path(WRITTEN[2]).read_text() == "mine"


def test_pip_installs_the_wheel_and_that_writes_the_same_files(init, tmp_path):
    init()
    [wheel] = set(packages())
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", "site", wheel], check=True, capture_output=True)
    program = "import sys; sys.path.insert(0, 'site'); import ci.cli; assert 'site' in ci.__file__; ci.cli.main()"
    done = subprocess.run([sys.executable, "-c", program, "init", "--update"], capture_output=True, text=True)
    assert done.returncode == 0 and "replaced" not in done.stderr and "kept .github/workflows" in done.stderr


def test_a_fork_is_called_at_the_commit_that_pip_installed(init, installed, git, tmp_path):
    installed({"url": "file:///xpu_ci.whl", "archive_info": {}})
    with pytest.raises(InputError, match="write team/fork@COMMIT"):
        init(uses="team/fork")
    git("init", "--quiet")
    git("commit", "--quiet", "--allow-empty", "-m", "First")
    installed({"url": tmp_path.as_uri(), "dir_info": {}})
    init(uses="team/fork")
    assert own_commit() == git("rev-parse", "HEAD") and not packages()
    assert read(WRITTEN[3])["jobs"]["report"]["uses"] == f"team/fork/.github/workflows/report.yml@{own_commit()}"


@pytest.fixture(params=["\n", "\r\n"], ids=["LF", "BOM and CRLF"])
def backend(request, init, tmp_path):
    for name, text in BACKEND.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8" if request.param == "\n" else "utf-8-sig", newline=request.param)
    return init(platforms=PLATFORMS), load_config(Path(WRITTEN[0]))


def test_a_backends_jobs_skip_lists_and_switches_follow_from_its_files(backend):
    def running(changed, labels=()):
        return [pair[0] for pair in all_pairs(config) if switched_on(config.switches, *pair, labels, changed)]

    def skipped(platform):
        names = "all", "win", "lnl", "pvc"
        return [name for name in names if known.skip(f"test_ops.py::test_{name}", platform, "op_ut", Environment())]

    said, config = backend
    [(name, suite)], known = config.suites.items(), load_known(config, issues=())
    assert (name, suite.env, suite.id_prefix) == ("op_ut", {"SLOW": "1"}, "third_party/mine/test/gpu")
    assert [("double" in config.groups(platform, name)) for platform in config.platforms] == [True, False]
    assert (skipped("pvc-linux"), skipped("arc-windows")) == (["all", "pvc"], ["all", "win"])
    assert config.known.issues.labels == {"flaky": (), "flaky_windows": ("arc-windows",)}
    assert running(["README.md", "docs/figure.png"]) == []
    assert running(["test/gpu/skip_list_win.py"]) == running(["test/gpu/skip_list_win.py", "a.md"]) == ["arc-windows"]
    assert running(["src/add.cpp"]) == running(["test/gpu/skip_list_common.py"]) == list(config.platforms)
    assert running(["src/add.cpp"], ["disable_win"]) == ["pvc-linux"]
    found, guessed, left = re.split("Guessed:|Left to do:", said.partition("Found:")[2])
    assert "ci/build_all.sh" in found and "lacks fp64" in guessed and "tools/lint" in guessed
    assert "skip_list_win_lnl.py" in left and "Build Triton" in left and "broken.yml is not valid YAML" in left


def test_a_backends_build_is_taken_from_its_workflow(backend):
    caller = read(WRITTEN[2])
    given = caller["jobs"]["test"]["with"]
    assert json.loads(given["build-runs-on"]) == {"linux": ["builder"], "windows": ["win-builder"]}
    options = "--device=/dev/dri --shm-size=8g -e ZE_AFFINITY_MASK"
    tests = {"image": "driver:2", "options": options, "volumes": ["/data:/data"]}
    assert json.loads(given["containers"]) == {"build-linux": "builder:1", "pvc-linux": tests}
    assert caller[True]["push"]["branches"] == ["main", "stable-*"]
    steps = {step.get("name"): step for step in read(flow.BUILD_ACTION)["runs"]["steps"]}
    assert steps["Build on Linux"]["run"] == "source /opt/compiler/enable\nbash ci/build_all.sh\n"
    assert steps["Build on Linux"]["env"] == {"JOBS": "8", "WORKSPACE": "${{ github.workspace }}"}
    assert steps["Build on Windows"]["run"] == "call conda create -n b python=3.10 -y\npython ci\\build_win.py\n"
    assert read(WRITTEN[1])["outputs"]["directory"]["value"] == "pytorch/third_party/mine"


CLONING = """\
PYTORCH_REPO=${PYTORCH_REPO:-"https://example.invalid/pytorch/pytorch.git"}
PYTORCH_COMMIT=${PYTORCH_COMMIT:-"main"}
OPS_REPO=${OPS_REPO:-"https://example.invalid/team/mine.git"}
OPS_COMMIT=${OPS_COMMIT:-"main"}
rm -rf ${WORKSPACE}/pytorch
git clone ${PYTORCH_REPO} ${WORKSPACE}/pytorch
python setup.py bdist_wheel
"""
OTHER_BUILDS = """\
jobs:
  release: {runs-on: windows-latest, steps: [{shell: cmd, run: python setup.py bdist_wheel}]}
  linux:
    runs-on: builder
    steps:
      - {uses: actions/checkout@v4, with: {repository: team/tools, path: tools}}
      - {uses: actions/checkout@v4, with: {path: mine}}
      - run: |
          source ${{ github.workspace }}/mine/ci/env.sh
          ${{ github.workspace }}/mine/ci/build_all.sh --OPS_COMMIT="${{ github.sha }}"
  other:
    runs-on: win-builder
    steps:
      - shell: cmd
        run: |
          call conda install -y libuv
          git clone https://example.invalid/vision
          python setup.py bdist_wheel
      - name: Build it
        shell: cmd
        run: |
          call "C:\\VC\\vcvars64.bat"
          cd ../pytorch
          pip install mkl
          python setup.py bdist_wheel > build.log 2>&1
          pip install dist\\torch.whl
"""


@pytest.fixture
def built_with(init, write):
    def built_with(script):
        files = {"ci/build_all.sh": script, "ci/env.sh": "", ".github/workflows/build.yml": OTHER_BUILDS}
        for name, text in (BACKEND | files).items():
            write(name, text)
        return init(platforms=PLATFORMS), {step.get("name"): step for step in read(flow.BUILD_ACTION)["runs"]["steps"]}

    return built_with


def test_a_script_that_clones_the_sources_is_pointed_at_the_tested_commits(built_with):
    said, steps = built_with(CLONING)
    assert [line for line in steps["Build on Linux"]["run"].splitlines() if not line.startswith("#")] == [
        'source "$GITHUB_WORKSPACE/ci/env.sh"',
        'export PYTORCH_COMMIT="$(git -C pytorch rev-parse HEAD)"',
        'export OPS_REPO="$PWD" OPS_COMMIT="$(git rev-parse HEAD)"',
        "git -c advice.detachedHead=false clone --quiet . mine",
        "bash ci/build_all.sh",
    ]
    assert "clones the sources itself" not in said


def test_a_script_that_cannot_be_pointed_at_them_is_left_to_do_and_its_wheels_are_refused(built_with):
    said, steps = built_with(CLONING.replace("OPS_COMMIT", "BRANCH"))
    assert "ci/build_all.sh clones the sources itself" in said.partition("Left to do:")[2]
    assert "another commit into pytorch/third_party/mine" in steps["Gather the wheels"]["run"]


def test_a_build_with_no_script_is_taken_from_its_step(built_with):
    said, steps = built_with(CLONING)
    assert steps["Build on Windows"]["working-directory"] == "pytorch"
    assert steps["Build on Windows"]["run"].splitlines() == [
        "call conda install -y libuv",
        'call "C:\\VC\\vcvars64.bat"',
        "pip install mkl",
        "python setup.py bdist_wheel",
    ]
    assert "“Build it”, on the runner win-builder" in said


@pytest.mark.parametrize(
    ("files", "torch", "said"),
    [
        ({"README.md": "pip install torch-2.1.0-cp310-cp310-linux_x86_64.whl"}, "torch==2.1.0", "torch 2.1.0"),
        ({"README.md": "pip3 install pytorch-torch==1.0.0 torch==2.4.1+cpu"}, "torch==2.4.1", "torch 2.4.1"),
        ({"README.md": "pip install torch==2.1.0\npip install torch==2.3.0"}, "torch", "the newest torch"),
        ({"README.md": "pip install torch==2.1.0", "requirements.txt": "torch==2.3.0"}, "torch", None),
    ],
)
def test_an_extension_is_built_and_tested_with_the_torch_that_it_is_for(init, write, files, torch, said):
    for name, text in ({"setup.py": "", "a.cpp": "", "test/test_a.py": "import torch\n"} | files).items():
        write(name, text)
    which = re.search(r"the tests run on the index's release of ([\w .]+)", init())
    assert (which and which[1]) == said
    assert all(f'"pytest", "{torch}",' in Path(name).read_text() for name in (flow.SETUP_ACTION, flow.BUILD_ACTION))


def test_release_branches_are_those_of_the_remote_where_no_workflow_names_any(init, git):
    git("init", "--quiet", "--initial-branch=main")
    git("commit", "--quiet", "--allow-empty", "-m", "First")
    for name in "main", "r1.22_pt2.3.0", "release-3", "v2-rewrite", "revert-1":
        git("update-ref", f"refs/remotes/origin/{name}", "HEAD")
    assert "the release branches are r[0-9]*, release-*, release/**" in init()
    assert read(WRITTEN[2])[True]["push"]["branches"] == ["main", "r[0-9]*", "release-*", "release/**"]


def test_the_libraries_that_tests_import_are_built_at_upstreams_pins_or_else_installed(
    backend, init, write, monkeypatch
):
    ran = []
    write("pytorch/.github/ci_commit_pins/vision.txt", f"{SHA}\n")
    [step] = [step for step in read(flow.BUILD_ACTION)["runs"]["steps"] if step.get("name") == "Build torchvision"]
    with monkeypatch.context() as patch:
        patch.setattr("subprocess.run", lambda command, **_: ran.append(command))
        exec(step["run"], {})
    assert ran[-1][-2:] == ["pytorch/dist", f"git+https://github.com/pytorch/vision@{SHA}"]
    assert "torchvision" not in Path(WRITTEN[1]).read_text()

    shutil.rmtree(".github")
    init(platforms=PLATFORMS)
    assert '"torch", "torchvision"' in Path(WRITTEN[1]).read_text()


def test_windows_needs_no_administrator_and_keeps_its_compilers_for_later_steps(backend, monkeypatch):
    def cmd(command, **_):
        called = re.findall(r'call "[^"]*?(vcvars64|compiler|ocloc|pti)', command)
        return f"Path=C:\\vc;C:\\icx;C:\\old\nKEPT=1\nLOADED={'='.join(called)}\n"

    steps = read(WRITTEN[1])["runs"]["steps"]
    assert "setup-python" not in str([steps, read(flow.BUILD_ACTION)])
    with monkeypatch.context() as patch:
        for name, value in {"PATH": "C:\\old", "KEPT": "1", "GITHUB_ENV": "env", "GITHUB_PATH": "path"}.items():
            patch.setenv(name, value)
        patch.setattr("glob.glob", lambda pattern: [pattern])
        patch.setattr("subprocess.check_output", cmd)
        exec(next(step["run"] for step in steps if step.get("if") == "runner.os == 'Windows'"), {})
    assert Path("env").read_text() == "LOADED=vcvars64=compiler=ocloc=pti\n"
    assert Path("path").read_text().split() == ["C:\\icx", "C:\\vc"]  # each line goes in front of the last


@pytest.mark.parametrize(
    ("platform", "lacks"), [("a=dg2", True), ("arc-b580=x", False), ("arc=bmg", False), ("search=x", False)]
)
def test_only_the_first_arc_lacks_fp64(init, platform, lacks):
    init(platforms=[platform])
    [written] = load_config(Path(WRITTEN[0])).platforms.values()
    assert written.lacks == ("fp64",) * lacks


def test_a_backend_outside_the_tree_builds_its_own_wheel(init, write, git):
    git("init", "--quiet")
    files = {"setup.py": "", "csrc/a.cpp": "", "bench/test_speed.py": "import torch\n", ".gitignore": "*build*\n"}
    for name, text in (files | {"tests/test_a.py": "import torch, torch_musa  # as on cuda\n"}).items():
        write(name, text)
    said = init(platforms=["s4000=musa"])
    assert "has the device musa" in said and "`pip wheel` builds it" in said
    assert f"git ignores {flow.BUILD_ACTION}" in said
    assert suites() == {"tests": ("tests", (".",))}


def test_a_set_up_action_of_the_users_gets_no_build_that_it_would_not_install(init, write):
    for name in "setup.py", "a.cpp", WRITTEN[1]:
        write(name, "")
    init()
    assert not Path(flow.BUILD_ACTION).exists()


@given(st.lists(st.sampled_from(["on", "1.10", "null", ".", "..", "...", ".inf", "2026-13-45", "0x", "="]) | st.text()))
def test_any_name_is_read_back_as_it_was_written(names):
    assert yaml.safe_load(f"key: {flow._yaml(names)}") == {"key": names}
