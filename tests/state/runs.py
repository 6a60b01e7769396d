"""Small histories, one run a day, and the commands that read them."""

import json

from click.testing import CliRunner

from ci.cli import cli
from ci.known.failures import KnownFailures
from ci.known.file import parse_known
from ci.state.folder import writing
from ci.state.model import History
from ci.state.update import add_run
from tests.builders import run, sheet, trace

DAY = 86400
START = 1_800_000_000
ERROR = trace("KeyError: 'label'")
OTHER_ERROR = trace("ValueError: bad shape")
NO_DEVICE = trace("RuntimeError: No XPU devices are available")


def sha(number):
    return f"{number:02x}" * 20


def history(*runs, platform="pvc", commits=(), partial=(), keep=60):
    """Each run is its tests, or a list of jobs. Its commit is `sha` of its number, counted from 1."""
    made = History(platform, "ops")
    for number, given in enumerate(runs, 1):
        results = sheet(*([run(given, platform)] if isinstance(given, dict) else given))
        commit = commits[number - 1] if commits else sha(number)
        made = add_run(made, results, commit=commit, now=START + number * DAY, whole=number not in partial, keep=keep)
    return made


def save(folder, *histories):
    with writing(folder) as state:
        state.save(histories)
    return folder


def known(text):
    return KnownFailures(parse_known(text.encode(), "known.yaml"))


def invoke(*args):
    """Runs a command in this process, which is quicker than the `ci` fixture. Bad input raises."""
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


def as_json(*args):
    return json.loads(invoke(*args, "--format", "json").stdout)
