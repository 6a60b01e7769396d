"""`ci why`."""

import gc
from pathlib import Path

import click

from ci.blame.result import read_blames
from ci.cli import _options as options
from ci.cli import _views as views
from ci.config.find import optional_config
from ci.known.load import load_known
from ci.plan.model import read_plan
from ci.select.explain import Explainer
from ci.views.histories import recorded
from ci.views.why.find import WhySources, explain
from ci.views.why.text import answer_text


@click.command("why")
@click.argument("words", nargs=-1, required=True, metavar="TEST...")
@options.state_option(required=True)
@options.config_option
@click.option(
    "--plan", type=options.PATH, metavar="FILE", help="Name the job by this plan.  [default: the last to run it]"
)
@views.blame_option
@views.only_platform
@views.only_suite
@options.format_option("text", "json")
def command(
    words: tuple[str, ...],
    state: Path,
    config_path: Path | None,
    plan: Path | None,
    blame_files: tuple[Path, ...],
    platform: str,
    suite: str,
    style: str,
) -> None:
    """Tell the story of a test: its job, what skips or excuses it, its history, and how to run it.

    Part of a name is enough, and several parts narrow the search. With --plan, or in a checkout with a change, it also
    says whether the change selects the test.

    \b
    Example:
      ci why softmax bfloat16 --state state
    """
    gc.disable()  # it would walk the large histories again and again, for a fifth of the time
    click.get_current_context().call_on_close(gc.enable)
    config = optional_config(config_path)
    planned = read_plan(plan) if plan else None
    selected = Explainer(config, state, planned).explain
    sources = WhySources(config, load_known(config), planned, read_blames(blame_files), selected)
    answer = explain(words, list(recorded(state, platform, suite)), sources)
    options.warn(sources.known.warnings)
    if style == "json":
        options.print_json(answer)
    else:
        click.echo(answer_text(answer))
