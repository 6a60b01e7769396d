"""The planted changes. The seed picks operators, dtypes and harmless edits, and decides each race."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from planted.edits import (
    HARMLESS,
    KERNELS,
    NEW_UPSTREAM_API,
    REMOVED_FILE,
    RENAMED_CLASS,
    Edit,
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
    return [*_guilty(dice), *_mixed(dice, old), *_innocent(dice, old)]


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
    narrow = on_empty("silu", "from kernels import reduction; reduction.widen = torch.Tensor.bfloat16")
    yield Case("leaked-precision", "exact", (narrow,), "test_reduction")
    yield Case("leaked-variable", "none", (OLD_LEAK,), "test_an_edit")
    yield Case("leaked-path", "stale", (on_empty("gelu", "import os; os.environ['PATH'] = ''"),), "test_cache")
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
