"""Runs NumPy's own suite in 8 shards and in one plain pytest run, and compares the outcome of every test."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy
from _measure import CI, measure

from ci.formats.job import decode_run

# Independent of xpu-ci: pytest's own reports, by node id.
WITNESS = """\
import json
outcomes = {}
def pytest_runtest_logreport(report):
    if outcomes.get(report.nodeid, "passed") == "passed" or report.failed:
        outcomes[report.nodeid] = report.outcome
def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome
def pytest_sessionfinish():
    with open(%r, "w") as out:
        json.dump(outcomes, out)
"""
CONFIG = """\
platforms: {cpu: {runs-on: here}}
suites: {numpy: {pyargs: [%s], shards: 8, retries: 0, args: [-m, not slow]}}
"""


def main(package: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "witness.py").write_text(WITNESS % str(folder / "plain.json"))
        site = Path(numpy.__file__).parent.parent
        plain = "-m", "pytest", "-q", "-pwitness", "-pno:cacheprovider", f"--rootdir={site}", "-m", "not slow"
        plain += "--continue-on-collection-errors", "--pyargs", package
        subprocess.run([sys.executable, *plain], cwd=folder, capture_output=True, check=False)
        wanted = json.loads((folder / "plain.json").read_text())

        (folder / "ci.yaml").write_text(CONFIG % package)
        checked = measure(*CI, "check", "--config=ci.yaml", "--out=out", "--format=json", cwd=folder, codes=[0, 3])
        results = [
            result for path in folder.glob("out/*/results.json") for result in decode_run(path.read_bytes(), "").results
        ]
    found = {result.test: result.outcome for result in results}
    repeated = [
        test for test, times in Counter(result.test for result in results).items() if times > 1 and "::" in test
    ]
    different = sorted(test for test in wanted.keys() | found.keys() if wanted.get(test) != found.get(test))
    for test in different[:100]:
        print(f"{test}: {wanted.get(test)} in one run, {found.get(test)} in shards")
    for gap in json.loads(checked.output)["incomplete"]:
        print(f"incomplete: {gap['reason']}")
    print(
        f"NumPy {numpy.__version__}: {dict(Counter(wanted.values()))}; "
        f"{len(different)} differ, {len(repeated)} ran twice"
    )
    sys.exit(bool(different or repeated))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "numpy")
