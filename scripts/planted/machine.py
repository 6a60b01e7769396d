"""The planted machine: a pytest plugin that the tests load from outside their repository.

PLANTED_FAULT names what is wrong with it. Planted races call `unlucky`, whose draws are seeded and counted in the file
PLANTED_DRAWS, so that every run of a test in a case, on either side, takes the next one.
"""

import functools
import os
import random
import signal
from pathlib import Path

import pytest


def unlucky(chance: float, test: str, by_process: bool) -> bool:
    """Whether a race is lost in this run of `test`. The first run always loses, or there would be nothing to judge."""
    draw = _draw_for_process if by_process else _draw_for_run
    return test in os.environ.get("PYTEST_CURRENT_TEST", "") and draw(test) < chance


def _draw(test: str) -> float:
    number = _count(test)
    if number == 0:
        return 0.0
    seed = os.environ["PLANTED_SEED"]
    return random.Random(f"{seed} {test} {number}").random() if seed else 1.0


_draw_for_process, _draw_for_run = functools.cache(_draw), functools.cache(_draw)


def _count(what: str) -> int:
    """How often `what` was counted before."""
    with Path(os.environ["PLANTED_DRAWS"]).open("a+") as file:
        file.seek(0)
        before = file.read().splitlines().count(what)
        file.write(f"{what}\n")
    return before


def _die(*_: object) -> None:
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(autouse=True)
def _fault(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    _draw_for_run.cache_clear()
    fault, _, how_often = os.environ.get("PLANTED_FAULT", "").partition(" ")
    victim = {"no-git": "test_cache.py", "killed-worker": "test_forked_workers[1]", "killed-pytest": "test_an_edit"}
    victim["lost-device"] = "test_equal_sources"
    if fault not in victim or victim[fault] not in request.node.nodeid or (how_often == "once" and _count(fault)):
        return
    if fault == "no-git":
        monkeypatch.setenv("PATH", "")
    elif fault == "killed-worker":
        monkeypatch.setattr("torch.utils.data._utils.fetch._MapDatasetFetcher.fetch", _die)
    elif fault == "lost-device":
        raise RuntimeError("Native API failed. Native API returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)")
    else:
        _die()
