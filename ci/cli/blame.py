"""`ci blame`."""

import sys
from pathlib import Path

import click
import msgspec

from ci.blame.result import VERSION, Blame, Blames
from ci.blame.search import blame_all
from ci.blame.targets import Choice, find_targets
from ci.blame.text import blames_text
from ci.blame.trial import BisectOptions
from ci.cli import _options as options
from ci.config.find import optional_config
from ci.config.load import choose
from ci.diagnose.engine import Rules
from ci.errors import Exit, InputError
from ci.execute.setting import find_python
from ci.formats.versioned import write_atomically
from ci.known.load import load_known
from ci.state.folder import State
from ci.views.histories import recorded, recorded_pairs

AT_LEAST_ONE = click.IntRange(min=1)


@click.command("blame")
@click.argument("clusters", nargs=-1, metavar="[CLUSTER]...")
@options.state_option(required=True)
@options.config_option
@click.option("--platform", default="", help="The platform that this machine is; needed where several are recorded.")
@click.option("--suite", default="", help="Only this suite.")
@click.option(
    "--recent",
    type=AT_LEAST_ONE,
    metavar="N",
    help="Only what began in the last N runs.  [default: 1, or any for a CLUSTER]",
)
@click.option("--upstream", is_flag=True, help="Search upstream's history.  [default: whichever moved]")
@click.option("--good", default="", metavar="REV", help="The good end, in place of the last good record.")
@click.option("--bad", default="", metavar="REV", help="The bad end, in place of the first bad record.")
@options.python_option
@click.option(
    "--minutes",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=120.0,
    show_default=True,
    metavar="N",
    help="The time for all searches, builds included.",
)
@click.option(
    "--repeats", type=AT_LEAST_ONE, default=3, metavar="N", help="Runs of the test at each commit.  [default: 3]"
)
@click.option("--dry-run", is_flag=True, help="Say what would be searched, on any platform, and run nothing.")
@click.option("--out", type=options.PATH, metavar="FILE", help="Write the JSON here, for `ci track --blame`.")
@click.option("--logs", type=options.PATH, metavar="DIR", help="Keep the output of each build and test here.")
@options.format_option("text", "json")
def command(
    clusters: tuple[str, ...],
    state: Path,
    config_path: Path | None,
    platform: str,
    suite: str,
    recent: int | None,
    upstream: bool,
    good: str,
    bad: str,
    python: str | None,
    minutes: float,
    repeats: int,
    dry_run: bool,
    out: Path | None,
    logs: Path | None,
    style: str,
) -> None:
    """Find the commit with which a cluster began to fail on main, with `git bisect run`.

    With no CLUSTER it takes those that are new in the newest run. Run it on a machine of the platform, in a clone with
    its history (`fetch-depth: 0`). Each commit is checked out elsewhere and built with `rerun.setup`; the clone is not
    touched. Exits with 0 when every search found its commit or there was none to make, and otherwise with 3; --out is
    written either way.

    \b
    Example:
      ci blame --state state --platform pvc-linux --out blame.json
      ci track --state state --blame blame.json
    """
    if (good or bad) and not clusters:
        raise click.UsageError("--good and --bad need a CLUSTER")
    config = optional_config(config_path)
    platforms = list(dict.fromkeys(name for name, _ in recorded_pairs(State(state), platform, suite)))
    if len(platforms) > 1 and not dry_run:
        raise InputError(state, f"say with --platform which of these this machine is: {', '.join(platforms)}")
    known = load_known(config)
    options.warn(known.warnings)
    targets = find_targets(recorded(state, platform, suite), Choice(clusters, recent, upstream, good, bad), known)
    blames = [target.blame for target in targets] if dry_run else []
    _write(blames, out)
    if not dry_run:
        for target in targets:
            for kind, names, name in (
                ("platform", config.platforms, platforms[0]),
                ("suite", config.suites, target.blame.suite),
            ):
                if names:
                    choose(kind, name, names, config.files[0])
        settings = BisectOptions(
            config=config,
            rules=Rules(config.rules),
            python=find_python(python or sys.executable),
            minutes=minutes,
            repeats=repeats,
            logs=logs and logs.resolve(),
            say=options.say,
        )
        for blame in blame_all(targets, settings):
            blames.append(blame)
            _write(blames, out)
    if style == "json":
        options.print_json(Blames(VERSION, blames))
    else:
        click.echo(blames_text(blames))
    sys.exit(Exit.OK if dry_run or all(blame.commit for blame in blames) else Exit.UNDECIDED)


def _write(blames: list[Blame], out: Path | None) -> None:
    """After each answer, so that a job that is killed keeps what it has found."""
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, msgspec.json.format(msgspec.json.encode(Blames(VERSION, blames))) + b"\n")
