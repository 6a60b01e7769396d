import importlib.metadata
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ci.config.load import load_config
from ci.errors import InputError
from ci.init import write as flow
from ci.init.detect import own_source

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


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def init(**given):
        given = {"config": Path("matrix/ci.yaml"), "uses": USES} | given
        return "\n".join(flow.init(tmp_path.resolve(), flow.InitOptions(**given)))

    return init


def suites(config="matrix/ci.yaml"):
    return {name: (suite.root, suite.paths) for name, suite in load_config(Path(config)).suites.items()}


def read(name):
    return yaml.safe_load(Path(name).read_text(encoding="utf-8"))


def test_what_it_writes_runs_the_repositorys_tests(ci, git, write, tmp_path):
    git("init", "--quiet")
    write("tests/test_a.py", TEST)
    done = ci("init", "--uses", USES, cwd=tmp_path / "tests")
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.splitlines()[:4] == [f"wrote {name}" for name in WRITTEN]
    assert [job["id"] for job in json.loads(ci("matrix", "render").stdout)["include"]] == ["cpu.tests.other.1"]
    checked = ci("check", "--format", "json", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (checked.returncode, json.loads(checked.stdout)["totals"]["passed"]) == (0, 1)


def test_what_it_writes_passes_the_linters(init, git, tmp_path):
    path = os.pathsep.join([os.environ["PATH"], str(ROOT / ".tools/bin"), str(ROOT / ".venv/bin")])
    tools = "bash", "actionlint", "shellcheck", "zizmor", "check-jsonschema"
    if not all(shutil.which(tool, path=path) for tool in tools):
        pytest.skip("needs the workflow linters")
    git("init", "--quiet")
    init(platforms=["pvc=self-hosted,pvc", "arc=windows-test"], shadow=True)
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
    assert "warning" not in init()
    assert suites() == expected


def test_a_repository_with_no_tests_gets_a_warning(init):
    assert "warning: found no test files" in init()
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
    assert read(WRITTEN[2])[True]["push"] == {"branches": ["trunk"]}
    assert Path(WRITTEN[1]).read_text().count("pip install pytest torch numpy expecttest -r requirements.txt\n") == 2


def test_another_configuration_reaches_every_workflow(init, write):
    write("test/xpu/test_a.py", TEST)
    init(config=Path(".ci/xpu/ci.yaml"), suites=["ops=test\\xpu\\"], shadow=True)
    assert suites(".ci/xpu/ci.yaml") == {"ops": ("test/xpu", (".",))}
    jobs = read(WRITTEN[2])["jobs"] | read(WRITTEN[3])["jobs"]
    assert [job["with"]["config"] for job in jobs.values()] == [".ci/xpu/ci.yaml"] * 3
    assert load_config(Path(".ci/xpu/ci.yaml")).github.shadow


def test_skip_lists_are_used_as_they_are_and_a_platforms_own_is_only_suggested(init, write):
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
    assert "replaced matrix/ci.yaml" in said and said.count("up to date") == 3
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
    assert "--uses team/xpu-ci" in init(platforms=["pvc=pvc"])
    assert "--uses" not in init(platforms=["pvc=pvc"], uses=f"Team/xpu-ci@{SHA}")


@pytest.fixture
def installed(monkeypatch, write):
    def installed(origin):
        folder = write("xpu_ci.dist-info/direct_url.json", json.dumps(origin)).parent
        monkeypatch.setattr(importlib.metadata, "distribution", lambda name: importlib.metadata.Distribution.at(folder))

    return installed


def test_the_workflows_call_the_commit_that_pip_installed(init, installed):
    installed({"url": "https://example.invalid/acme/xpu-ci.git", "vcs_info": {"vcs": "git", "commit_id": SHA}})
    init(uses="")
    assert read(WRITTEN[2])["jobs"]["test"]["uses"] == f"acme/xpu-ci/.github/workflows/test.yml@{SHA}"
    init(uses="team/fork", force=True)
    assert read(WRITTEN[3])["jobs"]["report"]["uses"] == f"team/fork/.github/workflows/report.yml@{SHA}"


def test_an_installed_clone_is_asked_for_its_origin(installed, git, tmp_path):
    git("init", "--quiet")
    git("commit", "--quiet", "--allow-empty", "-m", "First")
    git("remote", "add", "origin", "ssh://git@example.invalid/acme/xpu-ci")
    installed({"url": tmp_path.as_uri(), "dir_info": {}})
    assert own_source() == ("acme/xpu-ci", git("rev-parse", "HEAD"))


def test_no_owner_is_invented(init, installed):
    installed({"url": "file:///xpu_ci.whl", "archive_info": {}})
    assert "warning: the workflows call OWNER/xpu-ci@COMMIT" in init(uses="")


@given(st.lists(st.sampled_from(["on", "1.10", "null", ".", "..", "...", ".inf", "2026-13-45", "0x", "="]) | st.text()))
def test_any_name_is_read_back_as_it_was_written(names):
    assert yaml.safe_load(f"key: {flow._yaml(names)}") == {"key": names}
