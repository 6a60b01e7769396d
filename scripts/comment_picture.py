"""Draws docs/images/comment.png: the bot's comment on a made-up change, judged by the real triage.

    python scripts/comment_picture.py [--open] [--out FILE]

It needs markdown-it-py, playwright, `chromium` on PATH and a colour emoji font. The style imitates GitHub's.
"""

import argparse
import dataclasses
import shutil
from pathlib import Path

from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from ci.change.files import Change
from ci.config.schema import Config, Platform, Suite
from ci.diagnose.engine import Rules
from ci.model import Failure, Result, Run
from ci.results.base import base_of
from ci.results.suite import join_runs
from ci.triage.conclude import conclude
from ci.triage.context import Facts
from ci.triage.markdown import Occasion, report_markdown

CONFIG = Config(
    platforms={
        "pvc-linux": Platform(runs_on=("pvc",), device="xpu"),
        "arc-linux": Platform(runs_on=("arc",), device="xpu", lacks=("fp64",)),
    },
    dtypes={"half": ("float16", "bfloat16"), "double": ("float64",)},
    suites={"ops": Suite(root="test/xpu")},
)
OPERATORS = ["softmax", "log_softmax", *(f"op{n}" for n in range(410))]
TESTS = [
    f"test_ops_xpu.py::TestCommonXPU::test_{template}_{operator}_xpu_{dtype}"
    for template in ("compare_cpu", "out", "noncontiguous_samples")
    for operator in OPERATORS
    for dtype in ("float16", "bfloat16", "float32", "float64")
]
MISMATCH = "AssertionError: Tensor-likes are not close!\n\nGreatest absolute difference: 0.25 at index (3,)"
MOVED = (
    "ImportError: cannot import name 'TestDataLoaderUtils' from 'test_dataloader' (/w/pytorch/test/test_dataloader.py)"
)
FLAKY = "test_ops_xpu.py::TestCommonXPU::test_out_cumsum_xpu_float32"

FLAGS = ["--disable-gpu", "--disable-lcd-text", "--disable-background-networking"]
STYLE = """
body { margin: 0; background: #fff; font: 14px/1.5 "Noto Sans", "Liberation Sans", sans-serif; color: #1f2328 }
main { width: 838px; border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden }
header { padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0; color: #59636e }
header b { color: #1f2328 }
article { padding: 16px; overflow-wrap: break-word }
article > :first-child { margin-top: 0 }
article > :last-child { margin-bottom: 0 }
h3, h4 { margin: 24px 0 16px; line-height: 1.25 }
h3 { font-size: 1.25em }
p, ul, pre, table, details, blockquote { margin: 0 0 16px }
ul { padding-left: 2em }
ul ul { margin: 0 }
li + li { margin-top: .25em }
a { color: #0969da }
blockquote { padding: 0 1em; color: #59636e; border-left: .25em solid #d1d9e0 }
code { padding: .2em .4em; border-radius: 6px; background: #818b981f; font-size: 85% }
code { font-family: "Liberation Mono", monospace }
pre { padding: 16px; border-radius: 6px; background: #f6f8fa; overflow: auto }
pre code { padding: 0; background: none }
table { border-collapse: collapse }
td, th { padding: 6px 13px; border: 1px solid #d1d9e0 }
tr:nth-child(2n) { background: #f6f8fa }
"""


def failure(error, file="test_ops_xpu.py"):
    frame = f'  File "/w/repo/test/xpu/{file}", line 88, in test\n    self.assertEqual(actual, expected)'
    return Failure(f"Traceback (most recent call last):\n{frame}\n{error}")


def result(test, platform, changed):
    if platform == "arc-linux" and test.endswith("float64"):
        return Result(test, "skipped")
    if "_op7_xpu_float32" in test and platform == "arc-linux":
        return Result(test, "failed", failures=(failure("RuntimeError: could not create a primitive descriptor"),))
    if changed and "softmax_xpu_bfloat16" in test and "test_out" not in test:
        return Result(test, "failed", failures=(failure(MISMATCH),))
    return Result(test, "passed")


def sheets(changed):
    runs = []
    for platform in CONFIG.platforms:
        results = [result(test, platform, changed) for test in TESTS]
        if changed:
            loader = "test_dataloader_xpu.py"
            results += [Result(loader, "failed", failures=(failure(MOVED, loader),))]
            flaked = (failure("RuntimeError: Event is not complete"),) * (platform == "pvc-linux")
            results += [Result(FLAKY, "passed", failures=flaked)]
        else:
            results += [Result(f"test_dataloader_xpu.py::TestDataLoader::test_{n}", "passed") for n in range(42)]
        runs.append(Run(platform, results, platform, "ops", job=f"{platform}.ops.half.1"))
    return join_runs(runs, Rules())


def comment():
    bases = {
        (each.platform, "ops"): dataclasses.replace(base_of(each, whole=True), label="main") for each in sheets(False)
    }
    facts = Facts(config=CONFIG, bases=bases, change=Change(["src/ATen/native/xpu/sycl/SoftMaxKernels.cpp"]))
    report = conclude(sheets(True), facts)
    address = "https://github.example/runs/1"
    occasion = Occasion(
        commit="4f9c2ab",
        run_url=address,
        logs={job: address for cluster in report.clusters for job in cluster.jobs},
        earlier=[cluster.id for cluster in report.clusters if cluster.verdict == "unknown"],
    )
    return report_markdown(report, occasion)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images/comment.png")
    parser.add_argument("--open", action="store_true", help="unfold the folded parts")
    arguments = parser.parse_args()
    body = MarkdownIt().enable("table").render(comment())
    body = body.replace("<details>", "<details open>") if arguments.open else body
    header = "<header><b>github-actions</b> bot commented</header>"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page()
        page.set_content(f"<!doctype html><style>{STYLE}</style><main>{header}<article>{body}</article></main>")
        page.locator("main").screenshot(path=arguments.out)
        browser.close()


if __name__ == "__main__":
    main()
