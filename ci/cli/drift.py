"""`ci drift`."""

import gc
from collections.abc import Iterator
from pathlib import Path

import click

from ci.cli._options import PATH, config_option, format_option, print_json, warn
from ci.config.find import optional_config
from ci.config.load import DEFAULT_PATH, choose
from ci.drift.suites import Drift, find_drift, paths_of
from ci.errors import Exit, InputError
from ci.text.safe import plain


@click.command("drift")
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@config_option
@click.option("--upstream", type=PATH, metavar="DIR", help="Upstream's checkout.  [default: upstream.root]")
@click.option("--rev", metavar="REV", help="The upstream revision, read through git.  [default: the folder as it is]")
@click.option("--suite", "suites", multiple=True, metavar="NAME", help="Check this suite.  [default: all, or PATH]")
@format_option("text", "json")
def command(
    paths: tuple[Path, ...],
    config_path: Path | None,
    upstream: Path | None,
    rev: str | None,
    suites: tuple[str, ...],
    style: str,
) -> Exit:
    """Check that upstream still has every name that the tests import from it.

    It reads source only: it needs no GPU, and imports neither torch nor any test.

    \b
    Exit codes: 0 no drift, 1 drift, 2 bad input, 3 something could not be checked.

    \b
    Example:
      ci drift --upstream ../pytorch --rev origin/main test/xpu
    """
    where = config_path or DEFAULT_PATH
    config = optional_config(config_path)
    if not (upstream or config.upstream.root):
        raise InputError(where, "name upstream's checkout with upstream.root or --upstream")
    wanted = list(paths)
    for name in suites or (() if paths else config.suites):
        found = paths_of(config.suites[choose("suite", name, config.suites, where)])
        warn([] if found else [f"the suite `{name}` names no Python files, so it is left out"])
        wanted += found
    if not wanted:
        raise InputError(where, "no suite names Python files; give a PATH")
    gc.disable()  # Syntax trees are large and have no cycles, so looking for some only takes time.
    drift = find_drift(config, wanted, upstream or Path(config.upstream.root), rev)
    if style == "json":
        print_json(drift)
    else:
        click.echo("\n".join(map(plain, _lines(drift))))
    return drift.exit


def _lines(drift: Drift) -> Iterator[str]:
    against = f"{drift.upstream} at {drift.commit[:12]}" if drift.commit else drift.upstream
    verdict = "Drift" if drift.drift else "Not fully checked" if drift.unchecked else "No drift"
    counts = f"{len(drift.drift):,} gone, {len(drift.unchecked):,} unchecked, {drift.found:,} found"
    yield f"{verdict} against {against}: {counts}, in {drift.files:,} file{'s' * (drift.files != 1)}."
    for label, findings in (("gone", drift.drift), ("unchecked", drift.unchecked), ("note", drift.notes)):
        for each in findings:
            place = f"{each.file}:{each.line}" if each.line else each.file
            what = "; ".join(filter(None, [each.cause, each.suggestion]))
            yield ": ".join(filter(None, [place, label, each.name, what]))
    if drift.built:
        yield f"Left aside, as upstream's packages compile or compute them: {len(drift.built):,} (see --format json)."
    if drift.installed:
        yield f"Left aside, as neither side has them: {', '.join(drift.installed)}."
