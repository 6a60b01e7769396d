import json

import pytest

CONFIG = """\
platforms:
  pvc: {runs-on: [pvc]}
  bmg: {runs-on: [bmg]}
  win: {runs-on: [win], os: windows}
suites:
  ops: {shards: 2, job-minutes: 20}
rerun: {minutes: 7.5, setup: make, setup-minutes: 40}
upstream: {root: ../pytorch}
switches:
  - {labels: [no windows], platforms: [win], run: false}
  - {labels: [disable_all], run: false}
"""


@pytest.fixture
def outputs(ci, write):
    write("matrix/ci.yaml", CONFIG)

    def outputs(*args):
        done = ci("matrix", "render", "--format", "github", *args)
        assert done.returncode == 0, done.stderr
        return dict(line.split("=", 1) for line in done.stdout.splitlines())

    return outputs


def test_platforms_of_one_system_and_upstream_share_a_build(outputs):
    found = outputs()
    assert json.loads(found["builds"])["include"] == [
        {"os": "linux", "upstream": "", "runs-on": ["pvc"]},
        {"os": "windows", "upstream": "", "runs-on": ["win"]},
    ]
    assert (found["count"], found["upstream-root"]) == ("6", "pytorch")


def test_a_jobs_time_limit_covers_its_set_up_its_tests_and_the_rerun_at_the_base(outputs):
    assert json.loads(outputs("--setup-minutes", "100")["timeouts"]) == {"ops": 100 + 20 + 30 + 40 + 8}


@pytest.mark.parametrize(
    ("saved", "count"), [(b"", "6"), (b"\xef\xbb\xbfNo Windows \r\n\r\nother\r\n", "4"), (b"a\ndisable_all", "0")]
)
def test_labels_come_from_a_file(outputs, tmp_path, saved, count):
    (tmp_path / "labels.txt").write_bytes(saved)
    assert outputs("--labels-file", "labels.txt")["count"] == count
