import os
import signal
import subprocess

import pytest

from ci.errors import InputError
from ci.execute.journal import VERSION, Journal, JournalHeader, JournalLine, read_journal
from ci.formats.job import decode_run
from ci.model import Result


def write_waiting_suite(project):
    project.write(
        "test_a.py",
        f"""
        def test_done(): pathlib.Path("done").touch(exist_ok=False)
        def test_waits():
            if not os.path.exists("waiting"):
                subprocess.Popen({project.sleeper()!r}, start_new_session=True)
                pathlib.Path("waiting").touch()
                time.sleep(120)
        def test_later(): pass
        """,
    )


def stored(project):
    return decode_run((project.out / "results.json").read_bytes(), "")


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_job_writes_what_it_knows(project, number):
    write_waiting_suite(project)
    job = subprocess.Popen(
        project.command(), cwd=project.folder, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    project.wait_for("waiting")
    job.send_signal(number)
    assert job.wait(60) == 3
    run = stored(project)
    assert project.outcomes(run) == {"test_done": "passed", "test_waits": "not_run", "test_later": "not_run"}
    assert run.gaps == (f"the job was cancelled ({number.name})",)


def test_a_killed_job_is_incomplete_leaves_no_process_and_resumes(project):
    write_waiting_suite(project)
    temporary = dict.fromkeys(["TMPDIR", "TEMP"], str(project.folder))
    job = subprocess.Popen(project.command(), cwd=project.folder, env=os.environ | temporary)
    project.wait_for("waiting")
    project.wait_until(lambda: b"test_waits" in (project.out / "journal.jsonl").read_bytes())
    job.kill()
    job.wait()
    assert "was killed" in stored(project).gaps[0] and b"<error" in (project.out / "junit.xml").read_bytes()
    project.wait_until(lambda: not project.sleepers())
    run = project.run({"resume": True})
    assert (project.outcomes(run), run.gaps) == (dict.fromkeys(["test_done", "test_waits", "test_later"], "passed"), ())
    assert run.collected["test_a.py"].tests == 3


def test_the_deadline_blames_no_test(project):
    write_waiting_suite(project)
    run = project.run(job_minutes=0.03)
    assert "job-minutes" in run.gaps[0] and not any(result.failures for result in run.results)


def test_a_journal_survives_being_cut_anywhere(tmp_path):
    header, results = JournalHeader(VERSION, "job", "plan"), [Result(f"a.py::é{n}", "passed") for n in range(3)]
    journal = Journal(tmp_path, header, results[:1])
    for entry in (
        JournalLine(started="x"),
        *(JournalLine(result=each) for each in [*results[1:], Result("x", "not_run")]),
    ):
        journal.add(entry)
    journal.close()
    path = tmp_path / "journal.jsonl"
    data = path.read_bytes()
    for size in range(data.index(b"\n"), len(data)):
        path.write_bytes(data[:size])
        assert read_journal(tmp_path, header) == results[: data[:size].count(b'"passed"}}')]


@pytest.mark.parametrize("field", ["job", "plan", "commit"])
def test_a_journal_of_something_else_is_refused(tmp_path, field):
    Journal(tmp_path, JournalHeader(VERSION, **{field: "theirs"}), []).close()
    with pytest.raises(InputError, match=rf"journal.jsonl:1: it is of another {field} \(theirs\)"):
        read_journal(tmp_path, JournalHeader(VERSION, **{field: "ours"}))
