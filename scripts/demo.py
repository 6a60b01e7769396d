"""The main job, end to end: record the example suite, then judge changes to Python and to C, in a scratch copy."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import _venv

UPSTREAM = "examples/upstream"
MAY_MERGE, REGRESSION = 0, 1


def main() -> None:
    _venv.prepare("examples")
    with tempfile.TemporaryDirectory(prefix="xpu-ci-demo-", ignore_cleanup_errors=True) as scratch:
        repo = Path(scratch, "repo")
        make_repositories(repo)

        title("1. main: run the example suite, and record it")
        ci(repo, "check", "--out", "../main", expect=MAY_MERGE)
        ci(repo, "record", "../main", "--state", "../state", "--commit", "HEAD", expect=0)

        title("2. A change breaks an operator")
        git(repo, "checkout", "-b", "break-hardswish", "main")
        edit(repo / "examples/ops/kernels/activation.py", ".clamp(0, 6) / 6", ".clamp(0, 5) / 6")
        judge(repo, "../broken", expect=REGRESSION)

        title("3. A change edits only a skip list, while upstream renames a class")
        git(repo, "checkout", "-b", "skip-a-test", "main")
        skip = '"test_activation.py": ("test_values[7-gelu-bfloat16]",)'
        edit(repo / "examples/ops/skip_list.py", '"test_activation.py": None', skip)
        edit(repo / UPSTREAM / "test/test_dataloader.py", "TestDataLoaderDeviceType", "TestDataLoaderDevice")
        git(repo / UPSTREAM, "commit", "--all", "--message", "Rename a test class")
        judge(repo, "../innocent", expect=MAY_MERGE)

        if shutil.which("cc") and sys.platform == "linux":
            os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
            native_changes(Path(scratch, "native"))
        else:
            title("4 and 5 change C code, and are left out: they need Linux and `cc`")

    title("A change that breaks an operator is a regression. One that meets upstream's ImportError may merge.")


def native_changes(repo: Path) -> None:
    """No run of main is recorded here, so all the evidence comes from running the base."""
    shutil.copytree(_venv.ROOT / "examples/native", repo, ignore=shutil.ignore_patterns("build", "__pycache__"))
    (repo / ".gitignore").write_text("__pycache__/\n/build/\n/pytorch/\n")
    start(repo)

    def change(branch: str, old: str, new: str, expect: int) -> None:
        git(repo, "checkout", "-b", branch, "main")
        edit(repo / "src/kernels.c", old, new)
        git(repo, "commit", "--all", "--message", "Change")
        subprocess.run(["sh", "build.sh"], cwd=repo, check=True)
        ci(repo, "check", "--base", "main", expect=expect)

    title("4. A change to C breaks a kernel, which a build of the base proves")
    change("break-relu", "? in[at] : 0", "? in[at] : -in[at]", REGRESSION)

    title("5. A harmless change to C meets upstream's rename, which is settled with no build")
    edit(repo / "pytorch/test/test_activation.py", "ActivationTests", "ActivationTestBase")
    change("tidy-relu", "in[at] > 0 ? in[at] : 0", "in[at] <= 0 ? 0 : in[at]", MAY_MERGE)


def make_repositories(repo: Path) -> None:
    """Upstream gets a repository of its own, so that what happens there is no part of a change."""
    for folder in "examples", "matrix", "runners":
        shutil.copytree(_venv.ROOT / folder, repo / folder, ignore=shutil.ignore_patterns("__pycache__"))
    (repo / ".gitignore").write_text(f"__pycache__/\n/{UPSTREAM}/\n")
    for folder in repo / UPSTREAM, repo:
        start(folder)


def start(folder: Path) -> None:
    git(folder, "init")
    git(folder, "checkout", "-b", "main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Start")


def judge(repo: Path, out: str, expect: int) -> None:
    """Commits the change, prints its verdict, and then the comment that a pull request would get."""
    git(repo, "commit", "--all", "--message", "Change")
    (repo / "../changed.txt").write_bytes(git(repo, "diff", "--name-only", "--no-renames", "main"))
    ci(repo, "check", "--state", "../state", "--out", out, expect=expect)
    facts = "--plan", f"{out}/plan.json", "--state", "../state", "--changed-files", "../changed.txt"
    ci(repo, "triage", out, *facts, "--format", "markdown", expect=expect)


def ci(repo: Path, *args: str, expect: int) -> None:
    print(f"\n$ ci {shlex.join(args)}", flush=True)
    code = subprocess.call([_venv.PYTHON, "-m", "ci", *args], cwd=repo, env=_venv.environment())
    print(f"(exit code {code})", flush=True)
    if code != expect:
        sys.exit(f"demo: expected exit code {expect}")


def git(folder: Path, *args: str) -> bytes:
    settings = "user.name=demo", "user.email=demo@example.invalid", "commit.gpgsign=false"
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def edit(path: Path, old: str, new: str) -> None:
    text = path.read_text(encoding="utf-8")
    if old not in text:
        sys.exit(f"demo: {path.name} no longer holds {old}")
    path.write_text(text.replace(old, new), encoding="utf-8")


def title(text: str) -> None:
    print(f"\n=== {text} ===", flush=True)


if __name__ == "__main__":
    main()
