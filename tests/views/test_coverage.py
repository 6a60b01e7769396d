from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ci.config.schema import Config
from ci.model import Collected, Environment, Result, Run
from ci.results.status import ABSENT
from ci.state.snapshots import snapshots
from ci.triage.recorded import clusters_of
from ci.views.coverage.counts import COLUMNS, coverage
from tests.builders import CONFIG, FP64, MOVED, NINJA, SKIP, STICKY, flaky, judged, mismatch, run, trace
from tests.state.runs import DAY, ERROR, OTHER_ERROR, START, history, known, sha

HALF, BRAIN, SINGLE, DOUBLE = (f"a.py::test_add_xpu_{each}" for each in ("float16", "bfloat16", "float32", "float64"))


def ledger(*histories, config=CONFIG, entries=None, **options):
    return coverage(histories, config, entries, now=START + 100 * DAY, **options)


def counts(result):
    return {row.dtype: {name: getattr(row, name) for name in COLUMNS if getattr(row, name)} for row in result.rows}


def zeros(result, kind="dtype"):
    return {each.name: each.how for each in result.zeros if each.kind == kind}


def test_each_test_lands_in_one_column():
    names = ["pass", "flake", "fail", "known", "changed", "skip", "machine", "gone"]
    before = {f"a.py::{name}": None for name in names} | {"b.py::one": None, "b.py::two": None}
    outcomes = [None, flaky(ERROR), ERROR, ERROR, OTHER_ERROR, SKIP, NINJA]
    after = dict(zip(before, outcomes, strict=False)) | {"b.py": MOVED, DOUBLE: FP64}
    entries = known("entries: [{tests: ['a.py::known', 'a.py::changed'], signature: 'KeyError*', reason: r}]")
    assert counts(ledger(history(before, after, platform="arc"), entries=entries)) == {
        "float64": {"lacking": 1},
        "none": {"passed": 2, "failed": 2, "excused": 1, "skipped": 1, "lost": 2, "gone": 1, "not_run": 1},
    }


def test_a_capability_that_the_platform_should_have_is_a_failure():
    assert counts(ledger(history({DOUBLE: FP64}))) == {"float64": {"failed": 1}}


def test_tests_stay_lost_while_their_file_does_not_load():
    runs = {HALF: None, "a.py::old": None}, {HALF: None}, {"a.py": MOVED}, {"a.py": MOVED}
    result = ledger(history(*runs))
    assert counts(result) == {"float16": {"lost": 1}}
    assert [(each.name, each.last_passed) for each in result.zeros] == [("float16", sha(2)), ("a.py", sha(2))]


def test_a_file_that_loads_again_is_not_gone():
    assert counts(ledger(history({"a.py": MOVED}, {HALF: None}))) == {"float16": {"passed": 1}}


def test_a_file_that_is_skipped_whole_or_broken_stands_for_its_tests():
    before = {HALF: None, BRAIN: None}
    skipped = ledger(history(before, {"a.py": SKIP}))
    assert counts(skipped) == {"bfloat16": {"skipped": 1}, "float16": {"skipped": 1}}
    assert [each.count for each in skipped.skips] == [2]
    broken = counts(ledger(history(before, {"a.py": trace("SyntaxError: invalid syntax")})))
    assert broken == {"bfloat16": {"not_run": 1}, "float16": {"not_run": 1}, "none": {"failed": 1}}


def test_an_incomplete_run_loses_nothing_quietly_and_is_no_base():
    runs = {HALF: None, SINGLE: None}, {SINGLE: None}, {SINGLE: None}
    assert counts(ledger(history(*runs, partial=[2, 3])))["float16"] == {"not_run": 1}
    assert counts(ledger(history(*runs, partial=[2])))["float16"] == {"gone": 1}
    assert counts(ledger(history(*runs), since=lambda _: sha(1)[:7]))["float16"] == {"gone": 1}
    assert zeros(ledger(history(*runs))) == {"float16": "dropped"}


def test_every_kind_of_zero_is_called_out():
    config = replace(CONFIG, dtypes={"small": ("int8",), "double": ("float64", "complex128")})
    collected = {"a.py": Collected(9, "", unplanned={"double": 5})}
    arc = history(
        {HALF: SKIP, BRAIN: None, SINGLE: None},
        [run({HALF: SKIP, BRAIN: ERROR, SINGLE: None}, "arc", collected=collected)],
        platform="arc",
    )
    result = ledger(arc, history({DOUBLE: None, "a.py::test_xpu_uint8": None}), config=config)
    assert {each.name: each.how for each in result.zeros if each.platform == "arc"} == {
        "bfloat16": "dropped",
        "float16": "never",
        "double": "absent",
        "int8": "absent",
        "uint8": "absent",
    }
    assert counts(result)["double"] == {"lacking": 5}


def test_ctest_names_give_their_dtype_and_a_test_that_does_nothing_shows():
    results = [
        Result("test_conv_float", "passed", 300),
        Result("test_pool_fp32", "passed", 200),
        Result("test_conv_bf16", "skipped"),
        Result("test_regression_half_vega", "passed", 0.004),
    ]
    result = ledger(history([Run("ctest", results, platform="pvc", suite="ops")]))
    assert zeros(result) == {"bfloat16": "never", "float16": "instant"}
    assert zeros(result, "file") == {"test_conv_bf16": "never", "test_regression_half_vega": "instant"}


def test_words_are_not_dtypes_where_ids_have_real_ones():
    assert set(counts(ledger(history({SINGLE: None, "a.py::test_half_open": None})))) == {"float32", "none"}
    assert not ledger(history({"a.py::test_one": None})).sources[0].typed


def test_skips_are_aged_from_history_or_from_their_entry():
    def skipping(**notes):
        results = [Result(f"a.py::{name}", "skipped", note=note) for name, note in notes.items()]
        return [Run("results", results, platform="pvc", suite="ops")]

    made = history(skipping(a="slow"), skipping(a="slow", b="hangs", c="known failure: old"))
    entries = known("entries: [{tests: ['a.py::c'], skip: true, reason: old, added: 2025-01-15}]")
    assert [(each.reason, each.days, each.at_least) for each in ledger(made, entries=entries).skips] == [
        ("known failure: old", 830, False),
        ("slow", 99, True),
        ("hangs", 98, False),
    ]


def test_a_configured_suite_with_no_record_is_named():
    assert ledger(history({HALF: None})).unrecorded == [("arc", "ops")]


def test_records_of_one_commit_are_joined_unless_the_environment_differs():
    parts = {HALF: ERROR, BRAIN: ERROR, SINGLE: None}, {BRAIN: None, SINGLE: NINJA, DOUBLE: None}
    joined = history(*parts, commits=[sha(1)] * 2)
    [only] = snapshots(joined)
    assert only.outcomes == "FKPP"
    assert [each.tests for each in clusters_of(joined, only)] == [(0,)]
    drivers = ([run(part, environment=Environment(driver=str(at)))] for at, part in enumerate(parts))
    assert len(snapshots(history(*drivers, commits=[sha(1)] * 2))) == 2


outcomes = st.sampled_from([None, SKIP, ERROR, NINJA, STICKY, FP64, MOVED, mismatch("nan"), flaky(ERROR), flaky(NINJA)])
tests = st.dictionaries(st.sampled_from([HALF, BRAIN, DOUBLE, "a.py::t", "b.py::t[int8]"]), outcomes, min_size=1)


@given(st.lists(tests, min_size=1, max_size=4), st.integers(1, 3))
def test_the_ledger_adds_up_and_clusters_have_the_ids_of_triage(runs, keep):
    made = history(*runs, keep=keep)
    letters = zip(*(each.outcomes for each in made.runs[-2:]), strict=True)
    assert sum(sum(row.values()) for row in counts(ledger(made, config=Config())).values()) == sum(
        set(each) != {ABSENT} for each in letters
    )
    findings = [each for each in judged([run(runs[-1])]).failures if not each.flaky and not each.culprit]
    assert {(each.id, made.tests[at]) for each in clusters_of(made, made.runs[-1]) for at in each.tests} == {
        (each.cluster, each.test) for each in findings
    }
