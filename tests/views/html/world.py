"""A small made-up project, and its reports."""

import base64
import gzip
import json
import random
import re
import time

from msgspec.structs import replace

from ci.model import Collected, Environment, Failure, Result, Run, Timing
from tests.builders import FP64, SKIP, flaky, mismatch, run, trace
from tests.state.runs import DAY, history, invoke, save

CONFIG = """
platforms:
  pvc: {runs-on: pvc, device: xpu}
  arc: {runs-on: arc, os: windows, device: xpu, lacks: [fp64]}
suites: {ops: {root: .}}
"""
MODELS = "bert", "gpt2", "resnet", "t5", "vit"
KNOWN = """
version: 1
entries:
  - {tests: ["test_ops.py::T::test_fft_xpu_float32"], signature: "OSError: no plan", reason: fixed in the next oneMKL}
"""


def name(operator, dtype="float32"):
    return f"test_ops.py::T::test_{operator}_xpu_{dtype}"


def passes(*dtypes, size=10):
    return {name(f"op{n}", dtype): None for n in range(size) for dtype in dtypes or ["float32"]}


def unplanned(tests, platform, **groups):
    return [run(tests, platform, collected={"test_ops.py": Collected(len(tests), "", unplanned=groups)})]


def recent(made, days=0):
    """The history with its newest run `days` ago."""
    shift = time.time() - days * DAY - made.runs[-1].recorded
    return replace(made, runs=tuple(replace(each, recorded=each.recorded + shift) for each in made.runs))


def nightly():
    """Three nights on two platforms. The last broke softmax, fixed `sort`, and lost a shard on arc."""
    broken = [name("out_softmax", "bfloat16"), name("grad_softmax", "bfloat16")]
    usual = passes("bfloat16", "float16", "float32", "float64") | dict.fromkeys(broken)
    usual |= {name("fft"): trace("OSError: no plan"), name("sort"): trace("ValueError: unsorted")}
    last = {**dict.fromkeys(broken, mismatch(0.5)), name("sort"): None, name("op0"): flaky(trace("OSError: late"))}
    arc = dict.fromkeys(passes("float64"), FP64) | dict.fromkeys(passes("float16"), SKIP)
    tests = list((usual | last).items())
    jobs = [
        run(dict(tests[:30]), job="pvc.ops.other.1", runner="gpu-1", started=1000.0, seconds=600.0),
        run(dict(tests[30:]), job="pvc.ops.other.2", runner="gpu-2", started=1600.0, seconds=200.0),
    ]
    cut = run(usual | arc, "arc", job="arc.ops.other.1", started=1000.0, seconds=60.0, gaps=("it was killed",))
    return recent(history(usual, usual, jobs)), recent(
        history(usual | arc, usual | arc, [cut], platform="arc", partial=[3])
    )


def samples(**sizes):
    """An operator test that fails at these samples, as in `samples(s3=0.5)`, each by so much."""
    found = [(f"sample input {sample[1:]}", mismatch(size)) for sample, size in sizes.items()]
    return "failed", [Failure(text, stdout=f"seed of {label}", places=(label,)) for label, text in found]


def week():
    """Six nights. On the fourth a new driver broke `cumsum`, and the last made `pad` worse and lost half of int8."""
    usual = passes("float32", "int8") | dict.fromkeys([name("cumsum"), name("log")])
    usual |= {name("pad"): samples(s2=0.5, s4=0.5)}
    broken = usual | {name("cumsum"): mismatch(0.25)}
    last = broken | {name("pad"): samples(s2=0.5, s4=8, s7=0.5), name("log"): mismatch("nan")}
    last = {test: given for test, given in last.items() if test not in passes("int8", size=4)}
    nights = [usual | {name("cumsum"): trace("OSError: late")}, usual, usual, broken, broken]
    nights.append(last | {name("op4", "int8"): SKIP})

    def on(platform):
        runs = [
            [job(tests, platform, url=log(number), environment=Environment(driver="1.6" if number > 3 else "1.3"))]
            for number, tests in enumerate(nights, 1)
        ]
        return recent(history(*runs, platform=platform))

    return on("pvc"), on("arc")


def timed(slower, nights=12):
    """Five steady models. On the last night they take these multiples of their compiled times."""
    rng = random.Random(0)

    def night(factors):
        times = {model: 10 * len(model) * factors.get(model, 1) * rng.gauss(1, 0.005) for model in MODELS}
        timings = {model: Timing(time, 100 * rng.gauss(1, 0.005), 8) for model, time in times.items()}
        results = [Result(f"performance::{model}", "passed", timings=(timings[model],)) for model in MODELS]
        return [Run("results", results, "pvc", "ops")]

    return recent(history(*(night({}) for _ in range(nights - 1)), night(slower)))


def log(number):
    return f"https://github.example/o/r/actions/runs/{number}/job/9"


def job(tests, platform="pvc", **fields):
    return run(tests, platform, job=f"{platform}.ops.other.1", runner="gpu-1", seconds=60.0, thorough=True, **fields)


def report(folder, *histories, config=CONFIG, known=KNOWN):
    """The path of the report on a state of `histories`."""
    (folder / "ci.yaml").write_text(config)
    (folder / "known.yaml").write_text(known)
    state, out = save(folder / "state", *histories), folder / "report.html"
    assert invoke("report", "--state", state, "--config", folder / "ci.yaml", "--out", out).exit_code == 0
    return out


def headline(path):
    """The status and the words of the page's first line."""
    return re.search(r'<h1 class="(\w+)">.*<span>(.*)</span>', path.read_text(encoding="utf-8")).groups()


def data(path, part="data"):
    packed = re.search(rf'<script id="{part}"[^>]*>([^<]*)', path.read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed, validate=True)))


def marked(path):
    """The tests with each mark, of a page with one section."""
    found = data(path)
    return {mark: [found["tests"][row] for row in rows] for mark, rows in found["sections"][0]["marks"].items() if rows}


def cells(path, suite=""):
    [heat] = [each for each in data(path)["heat"]["maps"] if each["suite"] == suite]
    return {
        (platform, dtype): (cell["kind"], cell["figure"], cell["caption"])
        for dtype, row in zip(heat["dtypes"], heat["cells"], strict=True)
        for platform, cell in zip(heat["platforms"], row, strict=True)
    }
