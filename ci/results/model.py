"""What is said of a run as a whole."""

from collections import Counter

from msgspec import Struct

from ci.model import Category, Outcome
from ci.results.status import OUTCOMES


class Totals(Struct, frozen=True):
    """Each test counts once. One that met only a broken machine or a poisoned device is `not_run`."""

    tests: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    not_run: int = 0

    @classmethod
    def of(cls, statuses: Counter[str], unnamed: Counter[Outcome]) -> "Totals":
        """Adds up tests by their status, and those that logs only count."""
        counts = Counter(unnamed)
        for status, outcome in OUTCOMES.items():
            counts[outcome] += statuses[status]
        return cls(counts.total(), counts["passed"], counts["failed"], counts["skipped"], counts["not_run"])


class Gap(Struct, frozen=True):
    """One reason why the run is incomplete."""

    reason: str
    platform: str = ""
    suite: str = ""
    job: str = ""
    category: Category | None = None  # `infra` where running the job again may close the gap
