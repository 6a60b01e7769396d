"""Requests to GitHub's REST API: paging, downloads, and bounded retries that never repeat a write blindly."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urljoin, urlsplit

import github
import msgspec
import requests
import tenacity

from ci import __version__
from ci.errors import InputError
from ci.text.secrets import MASK, redact

MAX_TRIES = 5
MAX_WAIT = 300  # seconds for one wait; a limit that lifts later than this is an error
MAX_PAGES = 100
TIMEOUT = 60

T = TypeVar("T")

_AGENT = f"xpu-ci/{__version__}"
_NEXT = re.compile(r'<([^>]*)>;\s*rel="next"')


class GitHubError(InputError):
    """GitHub refused, or could not be reached. `status` is 0 where there was no answer."""

    def __init__(self, where: str, cause: str, status: int = 0) -> None:
        super().__init__(where, redact(cause))
        self.status = status


class DeniedError(GitHubError):
    """The token may not do this, and asking again will not help."""


class TransientError(GitHubError):
    """A rate limit, a 5xx answer or a broken connection. A write may have landed all the same."""

    wait: float | None = None  # what GitHub asked for
    limited = False


class Transport:
    """One API host, and the token that is meant for it."""

    def __init__(self, api_url: str, token: str) -> None:
        self._api_url = api_url
        self._token = token
        self._requester = github.Github(
            auth=github.Auth.Token(token) if token else None,
            base_url=api_url,
            timeout=TIMEOUT,
            user_agent=_AGENT,
            retry=None,  # PyGithub's own would repeat a POST that has landed
            seconds_between_requests=0,
            seconds_between_writes=0,
        ).requester

    def retrying(self, action: Callable[[], T]) -> T:
        """What `action` returns, after as many tries as it needs and may have."""
        policy = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, TransientError) and (e.wait or 0) <= MAX_WAIT),
            stop=tenacity.stop_after_attempt(MAX_TRIES),
            wait=_pause,
            reraise=True,
        )
        try:
            return policy(action)
        except TransientError as error:  # final from here on, so that nested tries do not multiply
            raise GitHubError(error.where, error.cause, error.status) from None

    def once(self, write: Callable[[], T], landed: Callable[[], T | None]) -> T:
        """Makes a write that must not happen twice. Before each further try, `landed` looks for the earlier one."""
        tried = False

        def attempt() -> T:
            nonlocal tried
            if tried and (found := landed()) is not None:
                return found
            tried = True
            return write()

        return self.retrying(attempt)

    def send(self, verb: str, path: str, kind: type[T], body: object = None) -> T:
        """One request, tried once."""
        return _decode(path, self._request(verb, path, {}, body)[1] or "{}", kind)

    def get(self, path: str, kind: type[T], **query: str) -> T:
        """One resource."""
        return _decode(path, self.retrying(lambda: self._request("GET", path, query))[1], kind)

    def get_all(self, path: str, kind: type[T], key: str = "", **query: str) -> list[T]:
        """Every page of a list, which some answers hold under `key`."""
        items: list[T] = []
        query = {**query, "per_page": "100"}
        for _ in range(MAX_PAGES):
            headers, text = self.retrying(lambda: self._request("GET", path, query))  # noqa: B023 - called at once
            page = _decode(path, text, dict[str, msgspec.Raw]).get(key, b"null") if key else text
            items += _decode(path, page, list[kind])  # type: ignore[valid-type]
            if not (link := _NEXT.search(headers.get("link", ""))):
                return items
            query = dict(parse_qsl(urlsplit(link[1]).query))  # only the query, so the token stays with this host
        raise GitHubError(path, f"the list is longer than the limit of {MAX_PAGES * 100:,} items")

    def download(self, path: str, to: Path, limit: int, accept: str = "application/vnd.github+json") -> None:
        """Saves a file. The address that GitHub redirects to is asked for afresh on each try, and gets no token."""

        def attempt() -> None:
            with self._reaching(path), self._open(path, accept) as answer:
                if answer.status_code != 200:
                    raise self._refusal(path, answer.status_code, answer.headers, answer.text)
                _save(answer, path, to, limit)

        self.retrying(attempt)

    def _open(self, path: str, accept: str) -> requests.Response:
        get = functools.partial(requests.get, stream=True, timeout=TIMEOUT)
        ask = functools.partial(
            get, headers={"Accept": accept, "User-Agent": _AGENT}, auth=self._sign, allow_redirects=False
        )
        answer = ask(self._api_url + path)
        if answer.status_code == 301 and _target(answer).startswith(f"{self._api_url}/"):  # a renamed repository
            answer = ask(_target(answer))
        if not answer.is_redirect:
            return answer
        answer = get(_target(answer))
        if answer.status_code in (401, 403):
            answer.close()
            raise TransientError(path, "the address of the download has expired", answer.status_code)
        return answer

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"token {self._token}"
        return request

    def _request(
        self, verb: str, path: str, query: dict[str, str], body: object = None
    ) -> tuple[Mapping[str, str], str]:
        with self._reaching(path):
            status, headers, text = self._requester.requestJson(verb, path, dict(query), input=body)
        if status >= 300:
            raise self._refusal(path, status, headers, text)
        return headers, text

    @contextlib.contextmanager
    def _reaching(self, path: str) -> Iterator[None]:
        """The text of a network error is left out, as it can hold a signed address."""
        try:
            yield
        except requests.RequestException as error:
            raise TransientError(path, f"no answer from {self._api_url} ({type(error).__name__})") from None
        except RuntimeError:  # how PyGithub declines to follow a redirect
            raise GitHubError(path, f"{self._api_url} redirects elsewhere; check GITHUB_API_URL") from None

    def _refusal(self, path: str, status: int, headers: Mapping[str, str], text: str) -> GitHubError:
        message = _message(text.replace(self._token, MASK) if self._token else text)
        cause = f"GitHub answered {status}" + f": {message}" * bool(message)
        spent = headers.get("x-ratelimit-remaining") == "0"
        limited = status == 429 or (status == 403 and (spent or "retry-after" in headers or "rate limit" in message))
        if limited or status >= 500:
            error = TransientError(path, cause, status)
            error.limited, error.wait = limited, _asked_wait(headers, limited and spent)
            return error
        if status in (401, 403, 404) and not self._token:
            cause += "; set GITHUB_TOKEN or GH_TOKEN"
        return (DeniedError if status == 403 else GitHubError)(path, cause, status)


def _target(redirect: requests.Response) -> str:
    redirect.close()
    return urljoin(redirect.url, redirect.headers.get("location", ""))


def _asked_wait(headers: Mapping[str, str], spent: bool) -> float | None:
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    if spent and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(0.0, int(reset) - time.time()) + 1
    return None


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    if error.wait is not None:
        return error.wait
    return float(min(MAX_WAIT, (60 if error.limited else 1) * 2 ** (state.attempt_number - 1)))


def _message(text: str) -> str:
    try:
        return str(msgspec.json.decode(text, type=dict[str, Any]).get("message", ""))[:300]
    except msgspec.MsgspecError:
        return ""  # a proxy's error page


def _decode(path: str, text: str | bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.MsgspecError as error:
        raise GitHubError(path, f"the answer is not one of GitHub's API ({error}); check GITHUB_API_URL") from error


def _save(answer: requests.Response, path: str, to: Path, limit: int) -> None:
    with to.open("wb") as file:
        for block in answer.iter_content(1 << 20):
            file.write(block)
            if file.tell() > limit:
                raise GitHubError(path, f"the download is over the limit of {limit >> 20:,} MB")
