import json

REPORT = """\
<testsuite>
<testcase classname="test_a" file="test_a.py" name="test_ok"/>
<testcase classname="test_a" file="test_a.py" name="test_one"><failure>RuntimeError: {0}</failure></testcase>
<testcase classname="test_a" file="test_a.py" name="test_two"><failure>RuntimeError: {0}</failure></testcase>
<testcase classname="test_a" file="test_a.py" name="test_odd"><failure>ValueError: ##[error]odd</failure></testcase>
</testsuite>
""".format("Required aspect fp64 is not supported on the device")
LOG = """\
2026-01-01T00:00:00.0000000Z curl: (6) Could not resolve host: example.org
2026-01-01T00:00:01.0000000Z ##[error]Process completed with exit code 6.
"""


def answers(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_json_has_a_line_for_each_failure_and_one_for_a_log(ci, write):
    write("r.xml", REPORT)
    done = ci("classify", "r.xml", "-", "--format", "json", stdin=LOG)
    found = answers(done)
    assert done.returncode == 0
    assert [(each["test"], each["category"], each["rule"]) for each in found] == [
        ("test_a.py::test_one", "unsupported", "no-fp64"),
        ("test_a.py::test_two", "unsupported", "no-fp64"),
        ("test_a.py::test_odd", "code", ""),
        (None, "infra", "name-resolution"),
    ]
    assert list(found[0]) == ["file", "test", "category", "cause", "signature", "rule", "explanation", "advice"]
    assert found[0]["file"] == "r.xml" and "##[" not in done.stdout


def test_text_groups_by_cause_and_explains_the_rule(ci, write):
    done = ci("classify", write("r.xml", REPORT))
    first, second = done.stdout.split("\n\n")
    assert first.startswith("unsupported: RuntimeError: Required aspect fp64")
    assert "test_a.py::test_two" in first and "no-fp64: The kernel needs double precision" in first
    assert "none matched" in second and "##[" not in second


def test_what_cannot_be_read_is_named_and_the_rest_is_printed(ci, write):
    write("job.log", LOG)
    write("cut.xml", "<testsuite><testca")
    done = ci("classify", "absent.log", "cut.xml", "job.log", "--format", "json")
    assert (done.returncode, [each["file"] for each in answers(done)]) == (2, ["job.log"])
    assert "absent.log" in done.stderr and "cut.xml" in done.stderr


def test_a_broken_file_in_a_folder_is_bad_input_too(ci, write):
    write("out/r.xml", REPORT)
    write("out/cut.xml", "<testsuite><testca")
    done = ci("classify", "out", "--format", "json")
    assert (done.returncode, len(answers(done))) == (2, 3)


def test_a_log_with_no_failure(ci, write):
    done = ci("classify", write("job.log", "all is well\n"))
    assert (done.returncode, done.stdout) == (0, "")
    assert "No failure" in done.stderr


def test_rules_come_from_the_configuration(ci, write):
    write("r.xml", REPORT)
    write("matrix/ci.yaml", "rules:\n- {id: odd, pattern: odd$, category: infra}\n")
    assert answers(ci("classify", "r.xml", "--format", "json"))[2]["rule"] == "odd"
    write("bad.yaml", "rules:\n- {id: odd, pattern: 'odd(', category: infra}\n")
    done = ci("classify", "r.xml", "--config", "bad.yaml")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("error: bad.yaml:2: rules[0]: `pattern` is not a valid regular expression")
