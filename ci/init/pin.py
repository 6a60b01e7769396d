"""Copies the reusable workflows into a repository, pinned to this version of xpu-ci."""

import base64
import hashlib
import importlib.metadata
import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ci import __version__
from ci.git import commands as git

WHEEL_FOLDER = ".github/xpu-ci"
PREFIX = "_xpu-ci-"  # of the copies' names
LOCAL_CALL = " # zizmor: ignore[self-repository] neither act nor actionlint reads `$/`"

_PACKAGE = Path(__file__).resolve().parents[1]
_HEADER = "# A copy from xpu-ci {version}. `ci init --update` replaces it, so make your changes in the caller.\n"


def pinned_files() -> tuple[str, dict[str, bytes]]:
    """What pip is to install, and the files to write. They include a wheel if no runner could fetch this version."""
    files: dict[str, bytes] = {}
    if not (package := _published()):
        package = f"{WHEEL_FOLDER}/xpu_ci-{__version__}-py3-none-any.whl"
        files = {package: _wheel(), f"{WHEEL_FOLDER}/.gitignore": b"!*.whl\n"}
    for name, text in _workflows().items():
        if re.search(r"(?m)^  workflow_call:", text):
            files[f".github/workflows/{PREFIX}{name}"] = _pinned(text, package).encode()
    return package, files


def own_commit() -> str:
    """The commit that pip installed xpu-ci from; empty where it is not known."""
    origin = _origin()
    if "vcs_info" in origin:
        return str(origin["vcs_info"]["commit_id"])
    if "dir_info" in origin and (clone := Path(url2pathname(urlsplit(origin["url"]).path))).joinpath(".git").exists():
        return git.commit_of(clone, "HEAD")
    return ""


def _origin() -> dict[str, Any]:
    return dict(json.loads(importlib.metadata.distribution("xpu-ci").read_text("direct_url.json") or "{}"))


def _published() -> str:
    """The address and commit that pip installed from, if that needed no signing in that a runner would lack."""
    origin = _origin()
    url = urlsplit(origin.get("url", ""))
    if origin.get("vcs_info", {}).get("vcs") == "git" and url.scheme == "https" and not url.username:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return ""


def _workflows() -> dict[str, str]:
    """An installed package holds them, and a checkout has them where GitHub looks."""
    folder = _PACKAGE / "init/workflows"
    paths = (folder if folder.is_dir() else _PACKAGE.parent / ".github/workflows").glob("*.yml")
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(paths)}


def _pinned(text: str, package: str) -> str:
    text = re.sub(r"inputs\.package \|\| \(job\.workflow_sha .*\) \}\}", "inputs.package }}", text)
    text = re.sub(
        r"(?m)^(      package:\n        description: [^.]*\.).*(\n.*\n        default: ).*",
        lambda found: found[1] + found[2] + json.dumps(package),
        text,
    )
    text = re.sub(r"(?m)^name: ", "name: xpu-ci ", text).replace(
        "./.github/workflows/", f"./.github/workflows/{PREFIX}"
    )
    text = re.sub(r"(?m)^( +(?:- )?uses: \./\S+)$", rf"\1{LOCAL_CALL}", text)
    return _HEADER.format(version=__version__) + text


def _wheel() -> bytes:
    """Packs the running xpu-ci, into the same bytes each time."""
    info = f"xpu_ci-{__version__}.dist-info"
    installed = importlib.metadata.distribution("xpu-ci")
    files = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.relative_to(_PACKAGE).parts
    }
    files |= {f"ci/init/workflows/{name}": text.encode() for name, text in _workflows().items()}
    for name in "METADATA", "entry_points.txt", "licenses/LICENSE":
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: xpu-ci\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = (
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for name, data in sorted(files.items())
    )
    files[f"{info}/RECORD"] = f"{''.join(record)}{info}/RECORD,,\n".encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
