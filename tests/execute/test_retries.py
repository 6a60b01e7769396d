FLAKY = """
def first_time(name):
    seen = pathlib.Path(name).exists()
    pathlib.Path(name).touch()
    return not seen
"""


def test_failures_are_retried_in_fresh_processes_unless_they_are_expected(project):
    project.write(
        "test_a.py",
        FLAKY
        + """
def test_flaky(): assert not first_time("a")
def test_crashes_once(): first_time("b") and os._exit(1)
def test_broken(): assert False
def test_known(): raise KeyError("known")
def test_hides(): assert not first_time("c"); pytest.skip()
""",
    )
    run = project.run({"expected": lambda test, diagnosis, environment: "known" in diagnosis.cause}, retries=2)
    assert [(result.outcome, [each.attempt for each in result.failures]) for result in run.results] == [
        ("passed", [1]),
        ("passed", [1]),
        ("failed", [1, 2, 3]),
        ("failed", [1]),
        ("failed", [1]),
    ]
    assert len({each.process for each in project.result(run, "test_broken").failures}) == 3


def test_each_cause_gets_a_retry_before_any_gets_two(project):
    project.write("test_a.py", "@pytest.mark.parametrize('n', 'abc')\ndef test_a(n): {}[0]\ndef test_b(): 1 / 0")
    run = project.run(retries=1, max_retried=2)
    assert [len(result.failures) for result in run.results] == [2, 1, 1, 2]
    assert run.warnings == ("only 2 of 4 failures were retried; see `max-retried`",)


def test_retries_end_when_their_time_does(project):
    project.write("test_a.py", FLAKY + "def test_a(): assert not first_time('a'); time.sleep(120)")
    run = project.run(retries=1, retry_minutes=0.02)
    assert (project.outcomes(run), len(run.results[0].failures), run.gaps) == ({"test_a": "failed"}, 1, ())
    assert "retry-minutes" in run.warnings[0]
