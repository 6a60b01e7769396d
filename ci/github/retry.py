"""Turns GitHub's failures into errors, and retries them a bounded number of times without writing anything twice."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import github
import requests
import tenacity

from ci.errors import InputError
from ci.github.site import Site
from ci.text.secrets import MASK, redact

MAX_TRIES = 5
MAX_WAIT = 300  # seconds for one wait; a limit that lifts later than this is an error

T = TypeVar("T")


class GitHubError(InputError):
    """GitHub refused, or could not be reached. `status` is 0 where there was no answer."""

    def __init__(self, where: str, cause: str, status: int = 0) -> None:
        super().__init__(where, redact(cause))
        self.status = status


class TransientError(GitHubError):
    """A rate limit, a 5xx answer or a broken connection. A write may have landed all the same."""

    wait: float | None = None  # what GitHub asked for
    limited = False


class DeniedError(GitHubError):
    """The token may not do this, and asking again will not help."""


def retrying(site: Site, action: Callable[[], T], landed: Callable[[], T | None] = lambda: None) -> T:
    """Calls `action` until it succeeds. Before each further try, `landed` looks for a write whose answer was lost."""
    policy = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, TransientError) and (e.wait or 0) <= MAX_WAIT),
        stop=tenacity.stop_after_attempt(MAX_TRIES),
        wait=_pause,
        reraise=True,
    )
    try:
        for attempt in policy:
            with attempt, _translated(site):
                return (attempt.retry_state.attempt_number > 1 and landed()) or action()
    except TransientError as error:  # final from here on, so that nested tries do not multiply
        raise GitHubError(error.where, error.cause, error.status) from None
    raise AssertionError("tenacity raises the last error")


@contextlib.contextmanager
def _translated(site: Site) -> Iterator[None]:
    try:
        yield
    except github.GithubException as error:
        message = str(error.data.get("message", "")) if isinstance(error.data, dict) else ""
        raise _refusal(site, error.status, error.headers or {}, message) from None
    except requests.RequestException as error:  # its text can hold a signed address
        raise TransientError(site.repository, f"no answer from {site.api_url} ({type(error).__name__})") from None
    except (RuntimeError, ValueError, TypeError) as error:  # how PyGithub meets a redirect or a proxy's page
        cause = f"{site.api_url} does not answer as GitHub's API does; check GITHUB_API_URL"
        raise GitHubError(site.repository, cause) from error


def _refusal(site: Site, status: int, headers: Mapping[str, str], message: str) -> GitHubError:
    message = (message.replace(site.token, MASK) if site.token else message)[:300]
    cause = f"GitHub answered {status}" + f": {message}" * bool(message)
    spent = headers.get("x-ratelimit-remaining") == "0"
    limited = status == 429 or (status == 403 and (spent or "retry-after" in headers or "rate limit" in message))
    if limited or status >= 500:
        error = TransientError(site.repository, cause, status)
        error.limited = limited
        if (after := headers.get("retry-after", "")).isdecimal():
            error.wait = float(after)
        elif limited and spent and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
            error.wait = max(0.0, int(reset) - time.time()) + 1
        return error
    if status in (401, 403, 404) and not site.token:
        cause += "; set GITHUB_TOKEN or GH_TOKEN"
    return (DeniedError if status == 403 else GitHubError)(site.repository, cause, status)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    if error.wait is not None:
        return error.wait
    return float(min(MAX_WAIT, (60 if error.limited else 1) * 2 ** (state.attempt_number - 1)))
