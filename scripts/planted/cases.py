"""The planted changes. The seed picks operators, dtypes and harmless edits, and decides each race."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from planted.edits import (
    ABORTS_AT_EXIT,
    HARMLESS,
    KERNELS,
    NEW_UPSTREAM_API,
    PLACES,
    REMOVED_FILE,
    RENAMED_CLASS,
    Edit,
    at_size,
    known,
    new_test,
    on_empty,
    race,
    wrap,
    wrong,
)

Record = Literal["exact", "stale", "none"]
RECORDS: tuple[Record, ...] = ("exact", "stale", "none")
FLOATS = ("float16", "bfloat16", "float32", "float64")
Edits = tuple[Edit, ...]

BUSY = "BlockingIOError('the cache is locked')"
TORN = "ValueError('the cache index is torn')"
OLD_FLAKE = race(0.3, "test_equal_sources", BUSY)
OLD_FAILURE = on_empty("softplus", "raise RuntimeError('softplus needs at least one element')")
OLD_LEAK = Edit(
    "test_cache.py",
    "    import os; os.environ['GIT_CONFIG_COUNT'] = 'many'\n\n\ndef test_an_edit",
    "\n\ndef test_an_edit",
)


@dataclass(frozen=True)
class Case:
    """One pull request, and the world that it is tested in."""

    name: str
    record: Record  # of main: at the base commit, at the commit before it, or none at all
    change: Edits
    breaks: str = ""  # matches the tests that the change breaks; empty where it is innocent
    main: Edits = ()  # what is wrong at the base commit
    older: Edits | None = None  # what was wrong at the commit before it, where that differs
    upstream: Edits = ()  # what upstream has done since main last ran
    fault: str = ""  # of the machine, during the first attempt at the job
    hangs: bool = False


def all_cases(seed: int) -> list[Case]:
    dice = random.Random(seed)
    old = dice.choice(KERNELS["normalization"]), dice.choice(FLOATS[2:])
    return [*_guilty(dice), *_mixed(dice, old), *_innocent(dice, old), *_worse(), *_no_worse()]


def _guilty(dice: random.Random) -> Iterator[Case]:
    operators = dice.sample([each for group in KERNELS.values() for each in group], 6)
    for operator, record in zip(operators, RECORDS * 2, strict=True):
        yield Case(f"numerics-{operator}", record, (wrong(operator, dice.choice(FLOATS)),), operator)
    for name, record, statement in (
        ("segfault", "exact", "import ctypes; ctypes.string_at(0)"),
        ("abort", "stale", "import os; os.abort()"),
        ("silent-exit", "none", "import os; os._exit(0)"),
        ("hang", "exact", "import time; time.sleep(3600)"),
        ("hang", "none", "import time; time.sleep(3600)"),
    ):
        change = on_empty(dice.choice(KERNELS["activation"]), statement)
        yield Case(name, record, (change,), "test_empty", hangs=name == "hang")
    for chance, record in zip((0.5, 0.3, 0.4), RECORDS, strict=True):
        yield Case("race", record, (race(chance, "test_an_edit", TORN, by_process=record == "stale"),), "test_an_edit")
    narrow = wrap("leaky_relu", "x.dtype == torch.float64", "globals()['widen'] = torch.Tensor.bfloat16")
    yield Case("leaked-precision", "exact", (narrow,), "test_activation")
    yield Case("leaked-variable", "none", (OLD_LEAK,), "test_an_edit")
    no_path = Edit(
        "test_cache.py", "    import os; os.environ['PATH'] = ''\n\n\ndef test_an_edit", "\n\ndef test_an_edit"
    )
    yield Case("leaked-path", "stale", (no_path,), "test_an_edit")
    yield from _broken_imports()
    ignore = Edit("conftest.py", "collect_ignore = ['test_normalization.py']")
    yield Case("file-ignored", "exact", (ignore,), "test_normalization")
    yield Case("file-ignored", "none", (ignore,), "test_normalization")
    unskip = Edit("skip_list.py", "", '"test_differences_of_cumsum[bfloat16",')
    yield Case("skip-removed", "none", (unskip,), "test_differences")
    yield Case(
        "new-test-fails", "stale", (new_test("test_cache.py", "assert build_key('conftest.py') == ''"),), "added"
    )


def _broken_imports() -> Iterator[Case]:
    routes: tuple[tuple[str, Record, Edit], ...] = (
        ("renamed-helper", "exact", Edit("helpers.py", "def gapped(", "def strided(")),
        ("deleted-module", "none", Edit("kernels/reduction.py", None)),
        ("syntax-error", "stale", Edit("kernels/normalization.py", "def broken(:")),
        (
            "mistyped-upstream-name",
            "exact",
            Edit("test_dataloader_xpu.py", "TestLoaderType", "TestDataLoaderDeviceType"),
        ),
        ("wrong-upstream-path", "stale", Edit("device_helpers.py", '"upstream" / "tests"', '"upstream" / "test"')),
        ("missing-package", "none", Edit("kernels/activation.py", "import fused_activations")),
        ("broken-conftest", "none", Edit("skip_list.py", "skips =", "skip_dict =")),
    )
    for name, record, edit in routes:
        yield Case(f"import-{name}", record, (edit,), ".*")


def _mixed(dice: random.Random, old: tuple[str, str]) -> Iterator[Case]:
    """A regression beside, or hidden behind, something that is not the change's."""
    operator, dtype = old
    failing = (wrong(operator, dtype),)
    other = wrong(operator, "float16")
    for record in "exact", "none":
        yield Case("same-error-as-main", record, (other,), r"-float16\]|\[float16", main=failing)
    worse = wrap(operator, f"x.dtype == torch.{dtype}", "y = y * 1000")
    yield Case("old-failure-far-worse", "stale", (worse,), operator, main=failing)
    yield Case("fixed-and-broken-again", "stale", (OLD_FAILURE,), "test_empty", older=(OLD_FAILURE,))
    steady = race(0.95, "test_equal_sources", BUSY)
    yield Case("old-flake-far-worse", "none", (steady,), "test_equal", main=(OLD_FLAKE,))
    yield Case("race-beside-old-flake", "exact", (race(0.5, "test_an_edit", TORN),), "test_an_edit", main=(OLD_FLAKE,))
    numerics = (wrong("variance", dice.choice(FLOATS)),)
    yield Case("numerics-and-upstream-rename", "stale", numerics, "variance", upstream=(RENAMED_CLASS,))
    yield Case("numerics-and-missing-tool", "exact", numerics, "variance", fault="no-git")
    yield Case("numerics-and-killed-worker", "none", numerics, "variance", fault="killed-worker once")


def _innocent(dice: random.Random, old: tuple[str, str]) -> Iterator[Case]:
    def harmless() -> Edits:
        return (HARMLESS[dice.choice(list(HARMLESS))],)

    failing = (wrong(*old),)
    for record in RECORDS:
        yield Case("all-well", record, harmless())
        yield Case("cluster-on-main", record, harmless(), main=failing)
        yield Case("failure-on-main", record, harmless(), main=(OLD_FAILURE,))
        yield Case("old-flake", record, harmless(), main=(OLD_FLAKE,))
        yield Case("upstream-rename", record, harmless(), upstream=(RENAMED_CLASS,))
        yield Case("missing-tool", record, harmless(), fault="no-git")
        yield Case("killed-worker", record, harmless(), fault="killed-worker" + " once" * (record != "stale"))
    yield Case("cluster-newer-than-record", "stale", harmless(), main=failing, older=())
    yield Case("failure-newer-than-record", "stale", harmless(), main=(OLD_FAILURE,), older=())
    by_process = race(0.3, "test_equal_sources", BUSY, by_process=True)
    yield Case("flake-newer-than-record", "stale", harmless(), main=(by_process,), older=())
    yield Case("old-leak", "none", harmless(), main=(OLD_LEAK,))
    yield Case("upstream-rename-and-helper", "exact", (HARMLESS["helper"],), upstream=(RENAMED_CLASS,))
    yield Case("upstream-file-removed", "none", harmless(), upstream=(REMOVED_FILE,))
    yield Case("upstream-test-changed", "exact", harmless(), upstream=(NEW_UPSTREAM_API,))
    yield Case("killed-pytest", "exact", harmless(), fault="killed-pytest once")
    yield Case("cluster-and-rename", "exact", harmless(), main=failing, upstream=(RENAMED_CLASS,))
    yield Case("failure-and-missing-tool", "stale", harmless(), main=(OLD_FAILURE,), fault="no-git")
    yield Case("flake-and-killed-worker", "none", harmless(), main=(OLD_FLAKE,), fault="killed-worker")


def _worse() -> Iterator[Case]:
    """The change makes something worse that was not plainly passing, or that does not plainly fail."""
    sample, call = (PLACES, at_size(1003)), (PLACES, at_size(3001, "y[0] += 0.01"))
    yield Case("earlier-sample", "exact", (at_size(1001),), "test_samples", main=sample)
    yield Case("later-sample", "exact", (at_size(1005),), "test_samples", main=sample)
    yield Case("later-sample", "none", (at_size(1005),), "test_samples", main=sample)
    yield Case("more-elements", "exact", (at_size(3001, "y[1:] += 0.01"),), "test_calls", main=call)
    yield Case("three-times-as-wrong", "none", (at_size(3001, "y[0] += 0.02"),), "test_calls", main=call)
    yield Case("earlier-call", "stale", (at_size(3000, "y[0] += 0.01"),), "test_calls", main=call)
    swap = Edit("kernels/activation.py", "== 2015", "== 2003")
    yield Case("another-subtest", "stale", (swap,), "test_subtests", main=(PLACES, at_size(2003)))
    skips = on_empty("gelu", "import unittest; raise unittest.SkipTest('no kernel')")
    for record in RECORDS:
        yield Case("kernel-skips", record, (skips,), "test_empty")
    quick = Edit("test_places.py", "def test_calls():\n    os.environ['QUICK'] = '1'", "def test_calls():")
    yield Case("neighbour-skips", "exact", (quick,), "test_neighbour", main=(PLACES,))
    keyword = known("file: test_reduction.py, keywords: [test_logsumexp], skip: true")
    yield Case("keyword-catches-more", "none", (keyword,), "does_not_overflow")
    entry = known("tests: [test_places.py]")
    yield Case("entry-covers-a-pass", "exact", (at_size(4000),), "test_neighbour", main=(*call, entry))
    other = at_size(3000, "raise TypeError('no strides')")
    yield Case("entry-meets-another-error", "none", (other,), "test_calls", main=(*call, entry))
    yield Case("aborts-at-exit", "exact", (ABORTS_AT_EXIT,), "process exit")
    status = "def pytest_sessionfinish(session):\n    session.exitstatus |= 'cache' in session.items[-1].nodeid"
    yield Case("failing-status", "none", (Edit("conftest.py", status),), "process exit")
    yield Case("mistyped-tool", "stale", (Edit("kernels/cache.py", '["ninja-git",', '["git",'),), "test_cache")
    leak = "import os; os.environ['LEAKED'] = '1'"
    kills = "import os; torch.utils.data.get_worker_info() and os.getenv('LEAKED') and os.kill(os.getpid(), 9)"
    worker = Edit("kernels/normalization.py", f"def softmax(x, _plain=softmax):\n    {kills}\n    return _plain(x)")
    first = Edit("test_workers.py", f"    {leak}\n    assert_matches(torch.cat", "    assert_matches(torch.cat")
    yield Case("leak-kills-a-worker", "exact", (first,), "test_forked", main=(worker,))


def _no_worse() -> Iterator[Case]:
    """Innocent changes that look like those."""
    code, docs, call = (HARMLESS["operator"],), (HARMLESS["docs"],), (PLACES, at_size(3001, "y[:9] += 0.01"))
    for record in "exact", "none":
        yield Case("old-samples", record, code, main=(PLACES, at_size(1001), at_size(1004), at_size(2003)))
    yield Case("old-failure-shrinks", "exact", (Edit("kernels/activation.py", "y[:2]", "y[:9]"),), main=call)
    yield Case("renames-a-failing-test", "none", (Edit("test_places.py", "test_two_calls", "test_calls"),), main=call)
    deletes = Edit("test_reduction.py", "def check_dot(", "def test_dot(")
    yield Case("deletes-a-test", "stale", (deletes,))
    yield Case("skips-a-test-by-name", "exact", (known("tests: [test_cache.py], skip: true"),))
    varying = on_empty("softplus", "import os; raise RuntimeError(f'queue {os.urandom(3).hex()}x rejected it')")
    yield Case("message-varies", "none", code, main=(varying,))
    yield Case("main-aborts-at-exit", "exact", code, main=(ABORTS_AT_EXIT,))
    yield Case("main-lacks-a-package", "stale", code, main=(Edit("test_export.py", "import onnxscript"),))
    yield Case("docs-and-lost-device", "exact", docs, fault="lost-device once")
    yield Case("lost-device", "none", code, fault="lost-device once")
