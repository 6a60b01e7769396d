import pytest

from ci.known.file import parse_known
from ci.known.prune import pass_streaks
from ci.model import Environment
from ci.state.model import History, RecordedRun

DAY = 86_400
TEST = "a.py::t"


def history(platform, letters, *, whole=True, torch="2.8"):
    """`letters` has each test's outcomes, a day apart from the first of January 1970."""
    runs = [
        RecordedRun("c", day * DAY, "".join(each), whole, Environment(torch=torch))
        for day, each in enumerate(zip(*letters.values(), strict=True))
    ]
    return History(platform, "ops", list(letters), [0] * len(letters), runs=tuple(runs))


def passes(entry, *histories, platforms=("arc",)):
    entries = parse_known(f"entries: [{{{entry}}}]".encode(), "k")
    return pass_streaks(entries, histories, [(platform, "ops") for platform in platforms])[0].passes


@pytest.mark.parametrize(
    ("letters", "streak"),
    [("FPPP", 3), ("PPPF", 0), ("PPKP", 1), ("PNP", 2), ("PPPSS", 0), ("SPSSPS", 2), ("SSS", 0), ("PPP-", 0)],
)
def test_only_clean_passes_since_the_trouble_began_count(letters, streak):
    assert passes(f"tests: '{TEST}', skip: true", history("arc", {TEST: letters})) == streak


def test_every_platform_that_is_covered_counts():
    good, bad, other = history("arc", {TEST: "PPP"}), history("pvc", {TEST: "PFP"}), history("pvc", {"b.py::t": "P"})
    both, entry = ("arc", "pvc"), f"tests: '{TEST}'"
    assert passes(entry, good, bad, platforms=both) == 1
    assert passes(entry, good, platforms=both) == 0
    assert passes(f"{entry}, platforms: arc", good, bad, platforms=both) == 3
    assert passes(entry, good, other, platforms=both) == 3
    assert passes(f"{entry}, platforms: [arc, pvc]", good, other, platforms=both) == 0
    for letters, whole in ({"b.py::t": "P"}, False), ({"a.py": "F"}, True), ({TEST: "S"}, True):
        assert passes(entry, good, history("pvc", letters, whole=whole), platforms=both) == 0


def test_a_glob_waits_for_its_weakest_test_but_not_for_one_that_is_gone_or_never_runs():
    letters = {"a.py::t1": "PPP", "a.py::t2": "FPP", "a.py::t3": "F--", "a.py::t4": "SSS"}
    assert passes("tests: 'a.py::t*'", history("arc", letters)) == 2
    assert passes("tests: 'a.py::t*'", history("arc", letters, whole=False)) == 0
    assert passes("tests: 'a.py::t*', skip: true", history("arc", letters)) == 0


def test_a_file_that_was_not_collected_fails_its_tests_and_passes_once_it_is():
    record = history("arc", {TEST: "PP-PP", "a.py": "--F--", "a.py::u": "FF-FF"})
    assert passes(f"tests: '{TEST}'", record) == 2
    assert passes("tests: a.py, exact: true", record) == 2
    assert passes("tests: a.py", record) == 0


def test_passes_before_the_entry_or_outside_its_range_say_nothing():
    record = history("arc", {TEST: "PPPP"})
    assert passes(f"tests: '{TEST}', added: 1970-01-04", record) == 1
    assert passes(f"tests: '{TEST}', versions: {{torch: '<2.1'}}", record) == 0
    assert passes(f"tests: '{TEST}', versions: {{torch: '<2.9'}}", record) == 4
