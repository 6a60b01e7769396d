"""The accepted run of each suite, which the nightly is compared with. They form a state on a branch of their own.

A run is accepted when nothing got worse in it, or when a person says so. So a loss never becomes the base by itself.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.results.noise import WINDOW
from ci.results.status import ABSENT
from ci.state import publish
from ci.state.branch import opened
from ci.state.folder import State, writing
from ci.state.model import History, RecordedRun

Key = tuple[str, str]  # platform and suite

SUFFIX = ".accepted"  # after the name of the state's branch


def pull_accepted(url: str, name: str, folder: Path) -> None:
    """Fills `folder` with the accepted runs of the state on the branch `name`."""
    with opened(url, name + SUFFIX) as branch:
        publish.pull(branch, folder)


def accept(url: str, name: str, state: State, pairs: Sequence[Key], message: str) -> dict[Key, RecordedRun]:
    """Makes the newest run that `state` has of each platform and suite its accepted one, and returns those runs.

    One that is not whole is passed over, as it would hide the tests that it missed.
    """
    histories = [_newest(each) for pair in pairs if (each := state.history(*pair)).runs]

    def add(folder: Path) -> None:
        with writing(folder) as accepted:
            accepted.save(each for each in histories if each.runs[-1].whole)

    if any(each.runs[-1].whole for each in histories):
        with opened(url, name + SUFFIX) as branch:
            publish.publish(branch, add, message)
    return {(each.platform, each.suite): each.runs[-1] for each in histories}


def _newest(history: History) -> History:
    """Of the earlier runs only the models' times are kept, for their noise."""
    absent = ABSENT * len(history.tests)
    timed = [
        RecordedRun(run.commit, run.recorded, absent, whole=False, environment=run.environment, timings=run.timings)
        for run in history.runs[:-1]
        if run.timings
    ]
    return replace(history, runs=(*timed[-WINDOW:], history.runs[-1]))
