"""Installs xpu-ci outside the checkout, from a wheel and from a git URL, and has `ci check` judge a small suite.

Usage: check_install.py PYTHON...
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILES = {
    "matrix/ci.yaml": "platforms: {cpu: {runs-on: here}}\nsuites: {a: {root: .., paths: [test_small.py], shards: 2}}",
    "test_small.py": "def test_passes(): pass\ndef test_fails(): assert 1 == 2\n",
    "ci/__init__.py": "raise ImportError('the project has a package of this name too')\n",
}


def output(*command: object, cwd: Path, code: int = 0) -> str:
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != code:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def check(python: str, sources: dict[str, object], folder: Path) -> None:
    """The tests run in an environment of their own, which holds pytest and nothing else."""
    tool, tests = folder / "tool/bin", folder / "tests/bin"
    for environment in tool, tests:
        output(python, "-m", "venv", environment.parent, cwd=folder)
    output(tests / "pip", "install", "pytest", cwd=folder)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    for label, source in sources.items():
        output(tool / "pip", "install", "--no-compile", source, cwd=folder)
        checked = output(
            tool / "ci", "check", f"--python={tests}/python", "--out=out", "--format=json", cwd=folder, code=3
        )
        report = json.loads(checked)
        comment = output(tool / "ci", "triage", "out", "--format=markdown", cwd=folder, code=3)
        output(tool / "ci", "--help", cwd=folder)  # which imports every command
        totals = report["totals"]
        if (totals["passed"], totals["failed"], report["incomplete"]) != (1, 1, []) or "assert 1 == 2" not in comment:
            sys.exit(f"wrong result:\n{checked}\n{comment}")
        print(f"{output(python, '--version', cwd=folder).strip()}, from {label}: ok", flush=True)
        output(tool / "pip", "uninstall", "--yes", "xpu-ci", cwd=folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=Path(scratch))
        sources = {"a wheel": next(Path(scratch).glob("*.whl")), "a git URL": f"git+{ROOT.as_uri()}"}
        for python in sys.argv[1:] or [sys.executable]:
            check(python, sources, Path(tempfile.mkdtemp(dir=scratch)))


if __name__ == "__main__":
    main()
