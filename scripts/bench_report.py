"""The HTML report of 30 runs of 250,000 results on 3 platforms: its size, and the time to write, open and search it.

    python scripts/bench_report.py [--picture]

It needs playwright, and `chromium` on PATH. `--picture` draws docs/images/report.png from the same made-up state.
"""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from _measure import CI, JUNITPARSER, measure, write_junit
from playwright.sync_api import sync_playwright

from ci.model import Environment
from ci.state.folder import writing
from ci.state.model import History, RecordedFailure, RecordedJob, RecordedRun, Skip

RUNS, JOBS, LIMIT = 30, 16, 10_000_000
PLATFORMS = {"pvc-linux": "Data Center GPU Max 1550", "arc-linux": "Arc B580", "arc-windows": "Arc A770"}
DTYPES = ("bool", "bfloat16", "float16", "float32", "float64", "complex64", "int32", "int64")
TEMPLATES = ("compare_cpu", "out", "noncontiguous_samples", "variant_consistency", "reference_numerics")
WORDS = ["softmax", "conv2d", "fft", "cumsum", "index", "scatter", "norm", "pool", "matmul", "sort", "gather", "pad"]
CONFIG = """\
platforms:
  pvc-linux: {runs-on: pvc, device: xpu}
  arc-linux: {runs-on: arc, device: xpu}
  arc-windows: {runs-on: arc, os: windows, device: xpu, lacks: [fp64]}
suites: {ops: {root: .}}
"""
KNOWN = """\
version: 1
entries:
  - tests: ["*_out_fft_*_complex64"]
    signature: "RuntimeError: FFT_INVALID_DESCRIPTOR"
    reason: fixed in the next oneMKL
"""
# The parts of an id, the platform, the first run, the category and the cause.
FAULTS = (
    (("compare_cpu_softmax", "bfloat16"), "", RUNS - 1, "code", "AssertionError: Tensor-likes are not close!"),
    (("_out_fft_", "complex64"), "", 0, "unsupported", "RuntimeError: FFT_INVALID_DESCRIPTOR"),
    (("samples_conv2d", "_float16"), "arc-linux", 21, "code", "RuntimeError: could not create a primitive descriptor"),
    (("numerics_sort_pad", "int64"), "arc-windows", 12, "crash", "Windows fatal exception: access violation"),
    (("out_matmul_norm", "float32"), "pvc-linux", 26, "infra", "torch.OutOfMemoryError: XPU out of memory."),
    (("_float64",), "arc-windows", 0, "unsupported", "RuntimeError: Required aspect fp64 is not supported"),
)
SEARCH = """async (text) => {
  q.value = text;
  q.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


def make_ids(size: int) -> list[str]:
    """Each has random digits of its own, so they compress worse than PyTorch's."""
    rng = random.Random(0)
    return [
        f"test_{WORDS[n * 12 // size]}_xpu.py::TestCommonXPU::test_{rng.choice(TEMPLATES)}_"
        f"{'_'.join(rng.sample(WORDS, 2))}_{rng.getrandbits(32):x}_xpu_{DTYPES[n % len(DTYPES)]}"
        for n in range(size)
    ]


def make_failures(platform: str, tests: list[str], rng: random.Random) -> list[tuple[range, RecordedFailure]]:
    """Each with the runs that have it: a few large ones, and 200 of one test that come and go."""
    failures = []
    for parts, where, start, category, cause in FAULTS:
        places = tuple(at for at, test in enumerate(tests) if all(part in test for part in parts))
        if where in ("", platform):
            failure = RecordedFailure(cause, category, cause, places, lacks="fp64" * ("fp64" in cause))
            failures.append((range(start, RUNS), failure))
    for at in rng.sample(range(3, len(tests), len(DTYPES)), 200):
        cause, start = f"AssertionError: Expected {at} but got {at + 1}", rng.randrange(RUNS - 1)
        failures.append((range(start, start + rng.randrange(1, 9)), RecordedFailure(cause, "code", cause, (at,))))
    return failures


def make_history(platform: str, tests: list[str], now: float) -> History:
    rng = random.Random(platform)
    failures = make_failures(platform, tests, rng)
    untested = "_bool" if platform == "arc-linux" else "?"
    skipped = tuple(at for at, test in enumerate(tests) if at % 41 == 0 or test.endswith(untested))
    job_ids = tuple(f"{platform}.ops.other.{number + 1}" for number in range(JOBS))
    environment = Environment(device=PLATFORMS[platform], driver="1.6.33578", torch="2.13.0")
    runs = []
    for number in range(RUNS):
        letters, recorded = ["P"] * len(tests), now - (RUNS - 1 - number) * 86400
        standing = tuple(failure for when, failure in failures if number in when)
        flaked = rng.sample(range(len(tests)), len(tests) // 1000)
        for letter, places in ("K", flaked), ("S", skipped), *(("F", failure.tests) for failure in standing):
            for at in places:
                letters[at] = letter
        whole = (platform, number) != ("arc-linux", 17)
        jobs = tuple(
            RecordedJob(job, f"gpu-{at % 4}", recorded + at // 4 * 2500, rng.uniform(1700, 2450), len(tests) // JOBS)
            for at, job in enumerate(job_ids)
        )
        commit = f"{random.Random(number).getrandbits(160):040x}"
        runs.append(RecordedRun(commit, recorded, "".join(letters), whole, environment, standing, jobs))
    return History(
        *(platform, "ops", tests, [round(rng.lognormvariate(4, 1.8)) for _ in tests]),
        runs=tuple(runs),
        skips=(Skip("not implemented for XPU", runs[0].recorded, skipped),),
        job_ids=job_ids,
        last_job=[at * JOBS // len(tests) for at in range(len(tests))],
    )


def make_state(folder: Path, tests: list[str]) -> None:
    (folder / "ci.yaml").write_text(CONFIG)
    (folder / "known.yaml").write_text(KNOWN)
    now = time.time()
    with writing(folder / "state") as state:
        state.save(make_history(platform, tests, now) for platform in PLATFORMS)


def process_time(tools) -> float:
    return next(
        each["value"] for each in tools.send("Performance.getMetrics")["metrics"] if each["name"] == "ProcessTime"
    )


def browse(report: Path, tests: list[str], picture: bool) -> None:
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.set_default_timeout(300_000)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def timed(step, *arguments) -> tuple[float, float]:
            """In seconds of the clock, and of the page's process, which a busy machine changes less."""
            start, before = time.perf_counter(), process_time(tools)
            step(*arguments)
            return time.perf_counter() - start, process_time(tools) - before

        clock, cpu = timed(lambda: (page.goto(report.as_uri()), page.wait_for_selector("#test-list li")))
        print(f"open: {clock:.2f} s, {cpu:.2f} s of CPU")
        if picture:
            page.screenshot(path=Path(__file__).parents[1] / "docs/images/report.png")
        searches = ["s", "so", "softmax", "softmax float16", "not close", "", tests[-1]]
        clocks, cpus = zip(*(timed(page.evaluate, SEARCH, text) for text in searches), strict=True)
        if not page.inner_text("#test-count").startswith(f"{len(PLATFORMS)} results"):
            sys.exit(f"the search for one test found {page.inner_text('#test-count')}")
        for label, pick in ("median", statistics.median), ("slowest", max):
            print(f"{label} search, until it is drawn: {pick(clocks):.2f} s, {pick(cpus):.2f} s of CPU")
        browser.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--picture", action="store_true")
    picture = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as scratch:
        folder, tests = Path(scratch), make_ids(250_000)
        make_state(folder, tests)
        junit = write_junit(folder / "run.xml", ((test, 0.1, "") for test in tests))
        peer = measure(*JUNITPARSER, *[junit] * len(PLATFORMS), cwd=folder)
        ours = measure(*CI, "report", "--state", "state", "--config", "ci.yaml", "--out", "report.html", cwd=folder)
        size = (folder / "report.html").stat().st_size
        print(f"size: {size / 1e6:.2f} MB, of at most {LIMIT / 1e6:.0f}")
        print(
            f"write: {ours.seconds:.1f} s, {ours.seconds / peer.seconds:.1f}x junitparser reading one run of each "
            f"platform; {ours.megabytes:.0f} MB against {peer.megabytes:.0f}"
        )
        browse(folder / "report.html", tests, picture)
    sys.exit(size >= LIMIT)


if __name__ == "__main__":
    main()
