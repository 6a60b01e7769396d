import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ci.model import Environment, Failure
from tests.builders import (
    BYSTANDERS,
    CONFIG,
    FP64,
    KERNEL,
    MOVED,
    NINJA,
    OOM,
    SKIP,
    STICKY,
    flaky,
    judged,
    mismatch,
    run,
    trace,
)

ADD = "test/test_ops.py::TestXPU::test_add_xpu_float32"
DOUBLE = "test/test_ops.py::TestXPU::test_add_xpu_float64"
LOADER = "test/test_loader_xpu.py"
KEY_ERROR = trace("KeyError: 'label'")
WRAPPER = "Exception: Caused by sample input at index 3: SampleInput(input=Tensor[size=(5,)])"
NO_PACKAGE = trace("ModuleNotFoundError: No module named 'expecttest'")
NO_DEVICE = trace("RuntimeError: No XPU devices are available")
DOCS = ("README.md", "LICENSE", "docs/examples/setup.sh")
NUMPY = trace("AssertionError: \nNot equal to tolerance rtol=1e-07, atol=0\n\n")


def subtests(count):
    return "failed", [Failure(KEY_ERROR)] * count


def opening(line):
    frame = f'  File "test_ops.py", line {line}, in test_add\n    self.assertTrue(\n'
    return f"Traceback (most recent call last):\n{frame}AssertionError: False is not true"


def outcome(report):
    [finding] = report.failures
    return finding.verdict, finding.evidence, report.exit_code


@pytest.mark.parametrize(
    ("head", "base", "changed", "wanted"),
    [
        (KEY_ERROR, None, KERNEL, ("regression", "base-passes", 1)),
        (KEY_ERROR, None, None, ("regression", "base-passes", 1)),
        (KEY_ERROR, SKIP, KERNEL, ("regression", "base-passes", 1)),
        (KEY_ERROR, KEY_ERROR, KERNEL, ("unrelated", "base-fails", 0)),
        (KEY_ERROR, trace("KeyError: 'image'"), KERNEL, ("unknown", "none", 3)),
        (WRAPPER, WRAPPER, KERNEL, ("unknown", "base-fails", 3)),
        (subtests(2), subtests(1), KERNEL, ("unknown", "base-fails", 3)),
        (subtests(2), subtests(2), KERNEL, ("unrelated", "base-fails", 0)),
        (opening(7), opening(10), KERNEL, ("unknown", "none", 3)),
        (opening(7), opening(7), KERNEL, ("unrelated", "base-fails", 0)),
        (
            NUMPY + "nan location mismatch:",
            NUMPY + "Max absolute difference: 0.1",
            KERNEL,
            ("unknown", "base-fails", 3),
        ),
        (trace("ModuleNotFoundError: No module named 'xpu_ops'"), None, KERNEL, ("regression", "base-passes", 1)),
        (KEY_ERROR, NINJA, KERNEL, ("unknown", "none", 3)),
        (KEY_ERROR, flaky(KEY_ERROR), KERNEL, ("unknown", "retry", 3)),
        (KEY_ERROR, flaky(mismatch(1)), KERNEL, ("regression", "base-passes", 1)),
        (mismatch(0.002), mismatch(0.001), KERNEL, ("unrelated", "base-fails", 0)),
        (mismatch(0.0021), mismatch(0.001), KERNEL, ("unknown", "base-fails", 3)),
        (mismatch("nan"), mismatch(0.001), KERNEL, ("unknown", "base-fails", 3)),
        (mismatch("inf"), mismatch("nan"), KERNEL, ("unrelated", "base-fails", 0)),
        (flaky(KEY_ERROR), None, KERNEL, ("unknown", "retry", 3)),
        (flaky(KEY_ERROR), flaky(KEY_ERROR), KERNEL, ("unrelated", "retry", 0)),
        (flaky(KEY_ERROR), flaky(mismatch(1)), KERNEL, ("unknown", "retry", 3)),
        (flaky(mismatch(5)), flaky(mismatch(0.01)), KERNEL, ("unknown", "retry", 3)),
        (NINJA, None, KERNEL, ("unknown", "machine", 3)),
        (NINJA, NINJA, KERNEL, ("unrelated", "base-fails", 0)),
        (NO_DEVICE, NO_DEVICE, KERNEL, ("unknown", "machine", 3)),
        (flaky(NINJA), None, KERNEL, ("unknown", "machine", 3)),
        (KEY_ERROR, None, DOCS, ("unrelated", "out-of-reach", 0)),
        (flaky(OOM), None, DOCS, ("unrelated", "out-of-reach", 0)),
        (NO_DEVICE, None, DOCS, ("unrelated", "out-of-reach", 3)),
        (trace("AssertionError: README.md is out of date"), None, DOCS, ("regression", "base-passes", 1)),
        (NO_PACKAGE, NO_PACKAGE, KERNEL, ("unrelated", "base-fails", 0)),
        (NINJA, None, None, ("unknown", "machine", 3)),
        (NINJA, None, ["test/test_ops.py"], ("unknown", "machine", 3)),
        (NINJA, None, ["requirements.txt"], ("regression", "base-passes", 1)),
        (NINJA, NINJA, [".github/workflows/pull.yml"], ("unrelated", "base-fails", 0)),
        (NO_PACKAGE, None, KERNEL, ("unrelated", "machine", 3)),
        (NO_PACKAGE, None, ["test/helpers.py"], ("regression", "base-passes", 1)),
        (OOM, None, KERNEL, ("unknown", "infra", 3)),
        (MOVED, None, KERNEL, ("unrelated", "upstream", 0)),
        (MOVED, None, None, ("unknown", "upstream", 3)),
        (MOVED, None, [LOADER], ("regression", "base-passes", 1)),
        (FP64, None, KERNEL, ("regression", "base-passes", 1)),
    ],
)
def test_the_table(head, base, changed, wanted):
    assert outcome(judged({ADD: head}, {ADD: base}, changed)) == wanted


def test_no_base_decides_nothing():
    assert outcome(judged({ADD: KEY_ERROR})) == ("unknown", "none", 3)


def test_a_new_test_is_a_regression_only_if_the_base_ran_whole():
    assert outcome(judged({ADD: KEY_ERROR}, {})) == ("regression", "base-passes", 1)
    assert outcome(judged({ADD: KEY_ERROR}, [run(BYSTANDERS, gaps=("cut short",))])) == ("unknown", "none", 3)


def test_a_base_with_ids_from_another_folder_blames_nobody():
    report = judged([run({ADD: KEY_ERROR})], [run({f"third_party/ops/{ADD}": KEY_ERROR})])
    assert outcome(report) == ("unknown", "none", 3)
    assert "id-prefix" in report.incomplete[0].reason


def test_a_file_that_the_base_could_not_collect_is_no_evidence():
    assert outcome(judged({ADD: KEY_ERROR}, {"test/test_ops.py": MOVED})) == ("unknown", "none", 3)


def test_each_way_of_failing_must_be_excused():
    both = "failed", [Failure(KEY_ERROR), Failure(trace("OSError: leaked"), phase="teardown")]
    report = judged({ADD: both}, {ADD: KEY_ERROR})
    assert outcome(report) == ("regression", "base-passes", 1)
    assert "leaked" in report.failures[0].cause


def test_a_machine_fault_on_retry_does_not_hide_the_first_failure():
    twice = "failed", [Failure(KEY_ERROR), Failure(NINJA, attempt=2)]
    assert outcome(judged({ADD: twice}, {ADD: None})) == ("regression", "base-passes", 1)


def test_a_flake_counts_once_and_passes_only_when_told():
    report = judged({ADD: flaky(KEY_ERROR)}, {ADD: None}, config=replace(CONFIG, new_flakes="warn"))
    assert outcome(report) == ("unknown", "retry", 0)
    assert (report.totals.tests, report.totals.passed, report.totals.failed) == (101, 101, 0)


def attempts(*texts, **fields):
    return [
        run(BYSTANDERS | {ADD: text}, job="job", attempt=n, runner=f"runner-{n}", **fields)
        for n, text in enumerate(texts, 1)
    ]


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        ((NINJA, None), ("unrelated", "machine", 0)),
        ((NINJA, NINJA), ("unknown", "machine", 3)),
        ((NINJA, KEY_ERROR), ("regression", "base-passes", 1)),
        ((OOM, OOM), ("regression", "infra", 1)),
        ((KEY_ERROR, None), ("unknown", "retry", 3)),
        ((KEY_ERROR, SKIP), ("regression", "base-passes", 1)),
    ],
)
def test_earlier_attempts_of_a_job_are_evidence(texts, wanted):
    assert outcome(judged(attempts(*texts), {ADD: None})) == wanted


def test_another_environment_is_named_and_blames_nobody():
    base = [run(BYSTANDERS | {ADD: None}, environment=Environment(driver="1.3", upstream="a" * 40))]
    head = [run(BYSTANDERS | {ADD: KEY_ERROR}, environment=Environment(driver="1.6", upstream="a" * 9))]
    report = judged(head, base)
    assert outcome(report) == ("unknown", "none", 3)
    assert report.drift == ("pvc: driver 1.3 -> 1.6",)
    assert "driver 1.3 -> 1.6" in report.failures[0].reason


@pytest.mark.parametrize(
    ("test", "base", "platform", "verdict"),
    [
        (DOUBLE, None, "arc", "unrelated"),
        (DOUBLE, None, "pvc", "unknown"),
        (DOUBLE, {DOUBLE: None}, "arc", "unknown"),
        (ADD, None, "arc", "unknown"),
        (ADD, {ADD: None}, "arc", "regression"),
    ],
)
def test_a_lack_excuses_only_tests_that_need_it(test, base, platform, verdict):
    assert outcome(judged({test: FP64}, base, platform=platform))[0] == verdict


def test_a_skip_list_that_selects_a_new_file_reaches_its_import():
    changed = ["test/skip_list_common.py"]
    assert outcome(judged({LOADER: MOVED}, {f"{LOADER}::test_a": None}, changed))[0] == "unrelated"
    assert outcome(judged({LOADER: MOVED}, {}, changed))[0] == "regression"


def test_a_module_that_the_change_may_have_renamed_is_not_upstreams():
    head = {ADD: trace("ModuleNotFoundError: No module named 'test_shapes'")}
    changed = ["test/test_sizes.py"]
    assert outcome(judged(head, {ADD: None}, changed))[0] == "unrelated"
    assert judged(head, {ADD: None, "test/test_shapes.py::test_a": None}, changed).failures[0].verdict == "regression"


def test_victims_of_a_poisoned_device_follow_their_culprit_and_did_not_run():
    tests = {f"test/test_loss.py::test_{n}": STICKY for n in range(4)}
    report = judged(tests, dict.fromkeys(tests))
    assert [each.culprit for each in report.failures] == ["", *["test/test_loss.py::test_0"] * 3]
    assert {each.verdict for each in report.failures} == {"regression"}
    assert (report.totals.failed, report.totals.not_run) == (1, 3)
    assert [(each.count, each.fallout) for each in report.clusters] == [(1, 3)]

    same = judged(tests, tests)
    assert {each.verdict for each in same.failures} == {"unrelated"}
    assert same.status == "incomplete"


def test_the_same_sticky_error_in_another_process_is_its_own_failure():
    old, new = "test/test_loss.py::test_old", "test/test_loss.py::test_new"
    head = {test: ("failed", [Failure(STICKY, process=test)]) for test in (old, new)}
    assert [each.verdict for each in judged(head, {old: STICKY, new: None}).failures] == ["unrelated", "regression"]
    unnamed = {old: STICKY, ADD: None, new: STICKY}
    assert [each.verdict for each in judged(unnamed, {old: STICKY, new: None}).failures] == ["unrelated", "unknown"]


def test_accepting_one_cluster_leaves_the_others_blocking():
    head, base = {ADD: KEY_ERROR, DOUBLE: mismatch(1)}, {ADD: None, DOUBLE: None}
    first, second = (cluster.id for cluster in judged(head, base).clusters)
    assert judged(head, base, accepted={first: "ok"}).status == "regression"
    both = judged(head, base, accepted={first: "ok", second: "ok"})
    assert both.status == "pass"
    assert {each.verdict for each in both.failures} == {"regression"}


# (on the change, on the base, the dtype in the test's name) of failures that may be excused
EXCUSABLE = [
    (KEY_ERROR, KEY_ERROR, "float32"),
    (mismatch(0.002), mismatch(0.001), "float16"),
    (FP64, FP64, "float32"),
    (FP64, SKIP, "float64"),
    (NINJA, None, "float32"),
    (MOVED, None, "float32"),
    (flaky(KEY_ERROR), flaky(KEY_ERROR), "float32"),
]
PLANTED = [KEY_ERROR, mismatch(0.002), FP64, OOM, STICKY, flaky(KEY_ERROR), trace("AssertionError"), ""]


@settings(max_examples=300)
@given(st.data(), st.lists(st.sampled_from(EXCUSABLE), max_size=25), st.sampled_from(PLANTED))
def test_a_planted_failure_is_never_called_unrelated(data, mix, planted):
    rows = [(f"test/test_ops.py::test_{n}_xpu_{dtype}", head, base) for n, (head, base, dtype) in enumerate(mix)]
    name = "test/test_ops.py::test_planted_xpu_" + data.draw(st.sampled_from(["float32", "float64", "int8"]))
    rows.insert(data.draw(st.integers(0, len(rows))), (name, planted, None))
    changed = data.draw(st.sampled_from([KERNEL, ("test/skip_list.py",), ("setup.py",), None]))
    report = judged({test: head for test, head, _ in rows}, {test: base for test, _, base in rows}, changed, "arc")
    verdicts = {finding.test: finding.verdict for finding in report.failures}
    assert verdicts[name] != "unrelated"
    assert report.exit_code != 0
    assert report.totals.tests == len(rows) + len(BYSTANDERS)
    if changed == KERNEL:
        open_ = [test for test, verdict in verdicts.items() if verdict != "unrelated"]
        assert open_ == [test for test, head, _ in rows if test == name or head == NINJA]
