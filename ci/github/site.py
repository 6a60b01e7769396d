"""Which GitHub the environment names, and the addresses of workflow runs on it."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ci.errors import InputError

_PUBLIC = "https://github.com"
_ORIGIN = r"https?://[A-Za-z0-9.-]+(?::\d{1,5})?"
_REPOSITORY = r"[A-Za-z0-9_][A-Za-z0-9_.-]*/(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"
_RUN_URL = re.compile(rf"({_ORIGIN})/({_REPOSITORY})/actions/runs/(\d{{1,19}})(?:[/?#].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Site:
    """A repository on github.com or on an Enterprise host, with the token for that host."""

    repository: str  # owner/name
    server_url: str
    api_url: str
    token: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls, repository: str = "") -> "Site":
        """From the variables that a workflow sets. `repository` takes the place of GITHUB_REPOSITORY."""
        where = repository or "GITHUB_REPOSITORY"
        repository = repository or os.environ.get("GITHUB_REPOSITORY", "").strip()
        if not re.fullmatch(_REPOSITORY, repository):
            cause = "expected the repository as owner/name" if repository else "it is not set; set it to owner/name"
            raise InputError(where, cause)
        server, api = _address("GITHUB_SERVER_URL"), _address("GITHUB_API_URL")
        server = server or re.sub(r"/api/v3$|(?<=://)api\.", "", api) or _PUBLIC
        return cls(repository, server, api or _api_of(server), _token())


def own_run_url() -> str:
    """The page of the workflow job that this process is in, or else of its run; nothing outside a workflow."""
    names = "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID", "XPU_CI_CHECK_RUN"
    server, repository, run, job = (os.environ.get(name, "").strip().rstrip("/") for name in names)
    url = f"{server}/{repository}/actions/runs/{run}" + f"/job/{job}" * job.isdecimal()
    return url if _RUN_URL.fullmatch(url) else ""


def is_url(source: str) -> bool:
    """Whether an argument is a web address, and not a path."""
    return source.strip().lower().startswith(("https://", "http://"))


def locate_run(run: str) -> tuple[Site, int]:
    """The site and id of a run that is given by its id or its address. An address never decides where a token goes."""
    if re.fullmatch(r"[0-9]{1,19}", run.strip()):
        return Site.from_environment(), int(run)
    if not (found := _RUN_URL.fullmatch(run.strip())):
        raise InputError(run, "expected a run's address, such as https://github.com/OWNER/NAME/actions/runs/123")
    site, origin = Site.from_environment(found[2]), found[1].lower().replace("://www.", "://")
    only_api_named = _address("GITHUB_API_URL") and not _address("GITHUB_SERVER_URL")
    if urlsplit(origin).netloc != urlsplit(site.server_url).netloc.lower() and not only_api_named:
        cause = f"this run is not on {site.server_url}; set GITHUB_SERVER_URL={origin}, and a token for that host"
        raise InputError(run, cause)
    return site, int(found[3])


def _address(name: str) -> str:
    value = os.environ.get(name, "").strip().rstrip("/")
    if value and not re.fullmatch(rf"{_ORIGIN}(?:/[\w./-]*)?", value):
        raise InputError(name, "expected an address such as https://github.example.com")
    return value


def _api_of(server: str) -> str:
    host = urlsplit(server).netloc.lower()
    return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{server}/api/v3"


def _token() -> str:
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise InputError(name, "this is not a token: it holds a space or an unusual character")
            return token
    return ""
