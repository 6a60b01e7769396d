"""Shows how far a job is, on standard error: a bar on a terminal, and sparse plain lines in a CI log."""

import sys
import time
from collections import Counter
from collections.abc import Iterable

from ci.model import Result
from ci.text.safe import plain

LINE_SECONDS = 30.0
MAX_NAMED = 50


class Progress:
    """Counts results, and shows nothing."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._total: int | None = None
        self._counts: Counter[str] = Counter()
        self._named = 0

    def expect(self, more: int, done: Iterable[Result]) -> None:
        """Adds the tests of a file. `done` are those that ran before the job was resumed."""
        self._total = (self._total or 0) + more
        self._counts.update(result.outcome for result in done)

    def advance(self, result: Result, earlier: Result | None, *, counts: bool) -> None:
        if counts:
            self._counts[result.outcome] += 1
            self._counts.subtract([earlier.outcome] if earlier else [])
        if result.outcome == "failed" and not earlier:
            self._named += 1
            if self._named <= MAX_NAMED:
                self.say(f"{result.failures[-1].ended or 'failed'}: {result.test}")

    def say(self, message: str) -> None:
        """One line that stays."""

    def tick(self) -> None:
        """Brings the display up to date."""

    def close(self) -> None:
        """Leaves the terminal as it was."""

    def _summary(self) -> str:
        if self._total is None:
            return "collecting"
        return f"{self._counts.total():,} of {self._total:,} done, {self._counts['failed']:,} failed"


class _Lines(Progress):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._shown = time.monotonic()

    def say(self, message: str) -> None:
        try:
            print(plain(f"{self._title}: {message}", 400), file=sys.stderr, flush=True)
        except OSError:  # The log's reader is gone, as on cancellation. The results must still be written.
            return

    def tick(self) -> None:
        if time.monotonic() - self._shown >= LINE_SECONDS:
            self._shown = time.monotonic()
            self.say(self._summary())


class _Bar(Progress):
    def __init__(self, title: str) -> None:
        from rich import console, progress

        super().__init__(title)
        self._bar = progress.Progress(
            progress.TextColumn(plain(title)),
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self._summary(), total=None)
        self._bar.start()

    def say(self, message: str) -> None:
        self._bar.console.out(plain(message, 400), highlight=False)

    def tick(self) -> None:
        self._bar.update(self._task, description=self._summary(), total=self._total, completed=self._counts.total())

    def close(self) -> None:
        self._bar.stop()


def progress_for(title: str, *, shown: bool) -> Progress:
    """The display that suits standard error."""
    return (_Bar if sys.stderr.isatty() else _Lines)(title) if shown else Progress(title)
