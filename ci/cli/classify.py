"""`ci classify`: the root cause of each failure, with no verdict."""

from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import Struct

from ci.cli._options import config_option, format_option, print_json, say, warn
from ci.config.find import optional_config
from ci.diagnose.engine import Rules
from ci.errors import Exit, InputError
from ci.model import NO_MESSAGE, Category, Failure, Run
from ci.results.inputs import read_runs
from ci.text.safe import plain
from ci.text.secrets import redact

SHOWN = 3  # tests named under each cause in the text format


class _Classified(Struct):
    file: str
    test: str | None
    category: Category
    cause: str
    signature: str
    rule: str
    explanation: str
    advice: str


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@config_option
@format_option("text", "json")
def command(files: tuple[str, ...], config_path: Path | None, style: str) -> None:
    """Name the root cause of each failure, and the rule that matched.

    FILE is a JUnit report, a console or job log, a pasted report, a `ci run` folder, an archive, a glob, or `-` for
    standard input. JSON is one line for each failure. The exit code is 0, or 2 if a file could not be read; the
    others are still read.

    \b
    Example:
      ci classify job.log reports/*.xml
    """
    rules = Rules(optional_config(config_path).rules)
    answers: list[_Classified] = []
    unreadable = False
    for file in dict.fromkeys(files):
        try:
            runs = read_runs([file], rules)
        except InputError as error:
            say(f"error: {error}")
            unreadable = True
            continue
        for run in runs:
            warn(f"{run.source}: {problem}" for problem in (*run.gaps, *run.warnings))
            unreadable |= bool(run.gaps) and run.source != file and file != "-" and not (run.results or run.fault)
            answers += sorted(_answers(run, rules), key=lambda answer: answer.cause == NO_MESSAGE)
    if style == "json":
        for answer in answers:
            print_json(answer, indent=0)
    elif answers:
        click.echo("\n\n".join(_paragraphs(answers)))
    elif not unreadable:
        say("No failure was found.")
    if unreadable:
        raise click.exceptions.Exit(Exit.BAD_INPUT)


def _answers(run: Run, rules: Rules) -> Iterator[_Classified]:
    for test, failure in _failures(run):
        found = rules.diagnose(failure)
        said = found.category, found.cause, found.signature, found.rule, found.explanation, found.advice
        yield _Classified(redact(run.source), test and redact(test), *said)


def _failures(run: Run) -> Iterator[tuple[str | None, Failure]]:
    """Each failed test with the first failure of its last attempt, and then what belongs to no test."""
    for result in run.results:
        if result.outcome == "failed":
            yield result.test, max(result.failures, key=lambda failure: failure.attempt, default=Failure(""))
    for fault in filter(None, (run.fault, *run.other_faults)):
        yield None, fault


def _paragraphs(answers: list[_Classified]) -> Iterator[str]:
    """One for each signature, the most frequent first."""
    groups: dict[tuple[str, str], list[_Classified]] = {}
    for answer in answers:
        groups.setdefault((answer.category, answer.signature), []).append(answer)
    for group in sorted(groups.values(), key=len, reverse=True):
        first = group[0]
        places = [answer.test or answer.file for answer in group[:SHOWN]]
        rows = [
            *(("in" if at == 0 else "", place) for at, place in enumerate(places)),
            ("", f"and {len(group) - SHOWN:,} more" if len(group) > SHOWN else ""),
            ("rule", ": ".join(filter(None, (first.rule, first.explanation))) or "none matched, so it counts as code"),
            ("advice", first.advice),
            ("signature", first.signature if first.signature != first.cause else ""),
        ]
        lines = (f"  {label:<10}{plain(value)}" for label, value in rows if value)
        yield "\n".join([f"{first.category}: {plain(first.cause)}", *lines])
