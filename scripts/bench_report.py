"""The HTML report of 30 runs of 250,000 results and 5,000 failures: its size, and the time to write, open and use it.

    python scripts/bench_report.py [--platforms N] [--picture]

It needs playwright, and `chromium` on PATH. Each platform has that many results. The exit code is 1 if one platform's
page takes 2 s of CPU to open. `--picture` draws docs/images/report.png from the same made-up state.
"""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
import zlib
from pathlib import Path

import msgspec
from _measure import CI, JUNITPARSER, measure, write_junit
from playwright.sync_api import sync_playwright

from ci.model import Environment, Extent, FailedPlace
from ci.state.folder import writing
from ci.state.model import History, RecordedFailure, RecordedJob, RecordedRun, Skip, id_of
from ci.state.texts import FailureText

RUNS, JOBS, FAILURES, OPEN_SECONDS = 30, 16, 5000, 2
LOGS = "https://github.example/team/backend/actions/runs"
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
    """Each with the runs that have it: a few large ones, 200 of one test that come and go, and then 40 that fill up."""
    failures = []
    for parts, where, start, category, cause in FAULTS:
        places = tuple(at for at, test in enumerate(tests) if all(part in test for part in parts))
        if where in ("", platform):
            failure = RecordedFailure(
                cause,
                category,
                cause,
                places,
                lacks="fp64" * ("fp64" in cause),
                difference=0.0625 if "close" in cause else None,
            )
            failures.append((range(start, RUNS), failure))
    for at in rng.sample(range(3, len(tests), len(DTYPES)), 200):
        cause, start = f"AssertionError: Expected {at} but got {at + 1}", rng.randrange(RUNS - 1)
        failures.append((range(start, start + rng.randrange(1, 9)), RecordedFailure(cause, "code", cause, (at,))))
    missing = FAILURES - sum(len(each.tests) for when, each in failures if RUNS - 1 in when and not each.lacks)
    taken = {at for _, each in failures for at in each.tests}
    others = rng.sample([at for at in range(6, len(tests), len(DTYPES)) if at not in taken], missing)
    for number in range(40):
        cause = f"RuntimeError: {WORDS[number % 12]} got an invalid stride in dimension {number // 12}"
        failure = RecordedFailure(cause, "code", cause, tuple(sorted(others[number::40])))
        failures.append((range(rng.randrange(RUNS - 1), RUNS), failure))
    return failures


def make_place(failure: RecordedFailure, at: int) -> FailedPlace:
    extent = Extent(at % 30 / 100 + 0.01, failure.difference) if failure.difference else Extent()
    return FailedPlace(failure.signature, (f"sample input {at % 7}",), extent=extent)


def make_texts(tests: list[str], run: RecordedRun, rng: random.Random) -> bytes:
    """A traceback of 12 frames and some output for each failure."""
    texts = []
    for failure in run.failures:
        for at in failure.tests[: 20 if failure.lacks else None]:
            frames = [
                f'  File "/w/pytorch/torch/testing/_internal/{word}.py", line {len(word) * 97}, in wrapper\n'
                "    return fn(*args, **kwargs)\n"
                for word in WORDS
            ]
            where, job = make_place(failure, at).labels[0], run.jobs[at * JOBS // len(tests)]
            traceback = (
                f"Traceback (most recent call last):\n{''.join(frames)}{failure.cause}\n\n"
                f"Caused by {where}: SampleInput(input=Tensor[size=({rng.randrange(99)}, {rng.randrange(99)})])\n\n"
                f"To execute this test, run:\n    pytest {tests[at]}"
            )
            output = " ".join(f"{rng.gauss(0, 1):.4f}" for _ in range(12))
            texts.append(
                FailureText(tests[at], id_of(failure), where, traceback, output, "", job.job, job.runner, job.url)
            )
    return zlib.compress(msgspec.json.encode(texts))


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
            RecordedJob(
                *(job, f"gpu-{at % 4}", recorded + at // 4 * 2500, rng.uniform(1700, 2450), len(tests) // JOBS),
                url=f"{LOGS}/{number}/job/{at}",
            )
            for at, job in enumerate(job_ids)
        )
        commit = f"{random.Random(number).getrandbits(160):040x}"
        places = {tests[at]: (make_place(each, at),) for each in standing if not each.lacks for at in each.tests}
        runs.append(RecordedRun(commit, recorded, "".join(letters), whole, environment, standing, jobs, places=places))
    return History(
        *(platform, "ops", tests, [round(rng.lognormvariate(4, 1.8)) for _ in tests]),
        runs=tuple(runs),
        skips=(Skip("not implemented for XPU", runs[0].recorded, skipped),),
        job_ids=job_ids,
        last_job=[at * JOBS // len(tests) for at in range(len(tests))],
        texts=make_texts(tests, runs[-1], rng),
    )


def make_state(folder: Path, tests: list[str], platforms: list[str]) -> None:
    (folder / "ci.yaml").write_text(
        "".join(
            line
            for line in CONFIG.splitlines(True)
            if line.split(":")[0].strip() not in PLATFORMS.keys() - {*platforms}
        )
    )
    (folder / "known.yaml").write_text(KNOWN)
    now = time.time()
    with writing(folder / "state") as state:
        state.save(make_history(platform, tests, now) for platform in platforms)


def process_time(tools) -> float:
    return next(
        each["value"] for each in tools.send("Performance.getMetrics")["metrics"] if each["name"] == "ProcessTime"
    )


def browse(report: Path, tests: list[str], platforms: int, picture: bool) -> float:
    """Returns the CPU seconds that it takes to open."""
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 1240})
        page.set_default_timeout(300_000)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def timed(step, *arguments) -> tuple[float, float]:
            """In seconds of the clock, and of the page's process, which a busy machine changes less."""
            start, before = time.perf_counter(), process_time(tools)
            step(*arguments)
            return time.perf_counter() - start, process_time(tools) - before

        clock, opening = timed(lambda: (page.goto(report.as_uri()), page.wait_for_selector(".cluster")))
        print(f"open: {clock:.2f} s, {opening:.2f} s of CPU")
        clock, cpu = timed(lambda: (page.click(".cluster"), page.wait_for_selector("#detail pre")))
        print(f"from there to the first traceback: {clock:.2f} s, {cpu:.2f} s of CPU")
        if picture:
            page.mouse.move(0, 0)
            page.screenshot(path=Path(__file__).parents[1] / "docs/images/report.png")
        page.click("#clear")
        searches = ["s", "so", "softmax", "softmax float16", "not close", "", tests[-1]]
        clocks, cpus = zip(*(timed(page.evaluate, SEARCH, text) for text in searches), strict=True)
        if not page.inner_text("#test-count").startswith(f"{platforms} result"):
            sys.exit(f"the search for one test found {page.inner_text('#test-count')}")
        for label, pick in ("median", statistics.median), ("slowest", max):
            print(f"{label} search, until it is drawn: {pick(clocks):.2f} s, {pick(cpus):.2f} s of CPU")
        browser.close()
    return opening


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--picture", action="store_true")
    parser.add_argument("--platforms", type=int, choices=(1, 2, 3), default=1)
    arguments = parser.parse_args()
    platforms = list(PLATFORMS)[: arguments.platforms]
    with tempfile.TemporaryDirectory() as scratch:
        folder, tests = Path(scratch), make_ids(250_000)
        make_state(folder, tests, platforms)
        junit = write_junit(folder / "run.xml", ((test, 0.1, "") for test in tests))
        peer = measure(*JUNITPARSER, *[junit] * len(platforms), cwd=folder)
        ours = measure(*CI, "report", "--state", "state", "--config", "ci.yaml", "--out", "report.html", cwd=folder)
        size = (folder / "report.html").stat().st_size
        print(f"size: {size / 1e6:.2f} MB")
        print(
            f"write: {ours.seconds:.1f} s, {ours.seconds / peer.seconds:.1f}x junitparser reading one run of each "
            f"platform; {ours.megabytes:.0f} MB against {peer.megabytes:.0f}"
        )
        opening = browse(folder / "report.html", tests, len(platforms), arguments.picture)
    sys.exit(opening >= OPEN_SECONDS and len(platforms) == 1)


if __name__ == "__main__":
    main()
