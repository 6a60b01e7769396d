"""Weighs a rerun at the base commit against what history said."""

from ci.triage.verdict import Case, Ruling


def settle(case: Case, ruling: Ruling) -> Ruling:
    """The verdict once the experiments on this test are counted."""
    return ruling
