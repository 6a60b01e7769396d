import gzip
import io
import random
import sys
import zipfile
from pathlib import Path

import pytest

from ci.errors import InputError
from ci.formats.job import write_run
from ci.model import Result, Run

REPORT = b'<testsuite name="pytest"><testcase classname="test_a" name="test_b"/></testsuite>'
LOG = b"=== test session starts ===\ntest_a.py::test_b PASSED\n=== 1 passed in 1.0s ===\n"
DIED = b'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nOSError: x\n'
PASSED = [Result("test_a.py::test_b", "passed")]


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def results_json():
    write_run(Run("", PASSED, job="pvc-1"), Path())
    return Path("results.json").rename("ours").read_bytes()


def gaps(runs):
    return {Path(run.source).as_posix(): " ".join(run.gaps) for run in runs}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"in/a.gz": gzip.compress(data)})])
@pytest.mark.parametrize("data", [REPORT, LOG])
def test_content_decides_what_a_file_is(read, monkeypatch, pack, data):
    put({"odd name[1]": pack(data)})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(data))))
    runs = read("odd name[1]", "-")
    assert [(run.results, run.gaps) for run in runs] == [(PASSED, ())] * 2


def test_a_file_reached_twice_is_read_once(read, tmp_path):
    put({"out/b.xml": REPORT, "out/a/c.XML": REPORT})
    assert list(gaps(read("out", "out/**/*.xml", tmp_path / "out/b.xml", "out"))) == ["out/a/c.XML", "out/b.xml"]


@pytest.mark.parametrize(("source", "folder"), [("out", "out"), ("out/*/*", "out"), ("out.zip", "out.zip/out")])
def test_run_folders(read, source, folder):
    files = {
        "out/good/results.json": results_json(),
        "out/good/junit.xml": REPORT,
        "out/good/journal-1.jsonl": b"{}",
        "out/good/logs/1.log": DIED,
        "out/dead/journal-1.jsonl": b"{}",
        "out/dead/junit.xml": REPORT,
        "out/cut/results.json": results_json()[:40],
        "out/newer/results.json": b'{"version":99,"run":{}}',
        "out/other/results.json": b'{"version": 1, "speedup": 2}',
        "out/other/junit.xml": REPORT,
    }
    put(files | {"out.zip": zipped(files)})
    runs = read(source)
    found = {name.removeprefix(f"{folder}/"): gap for name, gap in gaps(runs).items()}
    assert list(found) == ["cut/results.json", "dead", "good", "newer/results.json", "other/junit.xml"]
    assert "not a valid results file" in found["cut/results.json"] and "upgrade" in found["newer/results.json"]
    assert (found["dead"], found["good"]) == ("the job died before it wrote results.json", "")
    assert (runs[2].job, runs[2].results, runs[1].results) == ("pvc-1", PASSED, [])


def test_side_files_leave_a_good_run_whole(read):
    put(
        {
            "out/op_ut_with_skip.......test.test_a.xml": REPORT,
            "out/failures_op_ut.log": b"op_ut,test_a.TestA,test_b\n",
            "out/category_op_ut.log": b"Category: op_ut\nFailures: 0\nErrors: 0\n",
            "out/op_ut_test_error.log": DIED,
            "out/ut_failure_list.csv": b"| op_ut | a | b | failed | RuntimeError: x |",
            "out/install.log": b"Successfully installed numpy\n",
            "out/empty.log": b"",
            "out/core": b"\x7fELF\0\0" + DIED,
            "out/run": b"#!/bin/sh\necho 'OSError: x'\n",
            "out/test_a.py": LOG,
            "out/data.json": b"{}",
        }
    )
    (run,) = read("out")
    assert (run.results, run.gaps, run.suite) == (PASSED, (), "")


def test_a_log_of_tests_or_of_a_failure_counts_under_any_name(read):
    put({"out/failures_gpu.log": LOG, "out/console.output": LOG, "out/build.txt": DIED})
    assert [bool(run.fault) for run in read("out")] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xml", b"", "the file is empty"),
        ("a.log", b"\n", "the file is empty"),
        ("a.xml", b"<coverage/>", "not a JUnit report"),
        ("a.xml", REPORT[:30], "truncated"),
        ("a.bin", b"\0\1\2", "binary"),
        ("a.zip", b"<html>Not Found</html>", "not a zip archive"),
        ("a.zip", zipped({"a.xml": REPORT})[:-30], "cannot be unpacked"),
        ("a.zip", zipped({"a.py": b""}), "holds no test results"),
        ("a.xml.gz", b"\x1f\x8b" + b"x" * 40, "cannot be read"),
        ("a.gz", gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(LOG))))), "4 times over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_file_is_a_gap_among_good_ones_and_an_error_alone(read, name, data, cause):
    put({name: data, "good.xml": REPORT})
    broken, good = read(name, "good.xml")
    assert (broken.source, cause in broken.gaps[0], good.results) == (name, True, PASSED)
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read(name)


def test_named_log_that_shows_nothing_has_a_gap(read_log):
    assert read_log("all is well\n").gaps == ("the log names no test and shows no failure",)


@pytest.mark.parametrize(
    ("source", "cause"), [("absent", "no such file"), ("*.nope", "no file matches"), ("out", "holds no test results")]
)
def test_source_with_no_results(read, source, cause):
    put({"good.xml": REPORT, "out/notes.md": b"x"})
    with pytest.raises(InputError, match=cause) as raised:
        read("good.xml", source)
    assert raised.value.where == source


def test_truncated_gzip_keeps_what_came_before(read):
    cases = "".join(f'<testcase name="{number}"/>' for number in range(5000))
    put({"a.xml.gz": gzip.compress(f"<testsuite>{cases}</testsuite>".encode())[:-2000]})
    (run,) = read("a.xml.gz")
    assert (len(run.results) > 1000, run.gaps) == (True, ("the packed file is truncated",))


@pytest.mark.parametrize("name", ["../up.xml", "/abs.xml", "a\\..\\..\\up.xml", "C:/abs.xml"])
def test_member_outside_the_archive_is_refused(read, tmp_path, name):
    put({"in/a.zip": zipped({name: REPORT, "good.xml": REPORT})})
    assert sorted(gaps(read("in/a.zip")).values()) == ["", "its path leads outside the archive"]
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.zip"]


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.zip": zipped({"a.log": data})})])
def test_bomb_is_stopped(read, monkeypatch, pack):
    monkeypatch.setattr("ci.formats.streams.FREE_UNPACKED", 1 << 20)
    put({"bomb": pack(b"x" * (20 << 20)), "good.xml": REPORT})
    assert "unpacks past the limit" in read("bomb", "good.xml")[0].gaps[0]


def test_damaged_archives_never_raise_anything_else(read):
    rng = random.Random(1)
    sound = zipped({"a.xml": REPORT, "b.log.gz": gzip.compress(LOG, mtime=0)})
    put({"good.xml": REPORT})
    for _ in range(300):
        data = bytearray(sound)
        data[rng.randrange(len(data))] = rng.randrange(256)
        put({"a.zip": data})
        assert all(run.gaps or run.results == PASSED for run in read("a.zip", "good.xml"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_links(read):
    put({"out/a.xml": REPORT})
    Path("out/loop").symlink_to(".")
    Path("out/gone.xml").symlink_to("absent.xml")
    assert gaps(read("out")) == {"out/a.xml": "", "out/gone.xml": "cannot be read: No such file or directory"}


def test_a_log_beside_its_report_does_not_count_the_tests_again(read):
    put({"a.xml": REPORT, "same.log": b"1 passed in 1.0s\n", "other.log": b"2 passed in 1.0s\n"})
    put({"copy.log": b"step\n2 passed in 1.0s\n", "shard.log": b"2 passed in 1.1s\n"})
    runs = read("a.xml", "same.log", "other.log", "copy.log", "shard.log")
    assert [run.unnamed for run in runs] == [{}, {}, {"passed": 2}, {}, {"passed": 2}]
