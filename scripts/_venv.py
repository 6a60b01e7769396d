"""Sets up `.venv` for the scripts that a fresh machine starts with. It needs only the standard library."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".venv"
BIN = FOLDER / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")


def prepare(*extras: str) -> None:
    """Installs this checkout with `extras`, unless that was done since pyproject.toml last changed."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("xpu-ci needs Python 3.10 or later")
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [FOLDER / f"installed-{extra}" for extra in extras]
    if all(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    print(f"Installing xpu-ci[{','.join(extras)}] into {FOLDER}", file=sys.stderr, flush=True)
    if not PYTHON.exists():
        venv.create(FOLDER, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{','.join(extras)}]"]):
        sys.exit("pip could not install xpu-ci; its messages are above")
    for stamp in stamps:
        stamp.write_text(digest)


def environment() -> dict[str, str]:
    """This process's environment, with `.venv` first on the path."""
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"}
