"""The times of models over the recorded runs."""

from ci.results.noise import Timings
from ci.state.model import History, RecordedRun


def timed_up_to(history: History, run: RecordedRun) -> list[Timings]:
    """The timings of `run` and of those before it on the same kind of device, oldest first."""
    device = run.environment.device
    runs = [each for each in history.runs if each.timings and each.recorded <= run.recorded]
    return [each.timings for each in runs if not device or each.environment.device in ("", device)]
