import random

import pytest

from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.formats.models import FAILURES, failure_of, group_of
from ci.model import Timing
from ci.results.inputs import read_runs

GROUP = "inductor_timm_models_amp_bf16_training_xpu_accuracy"
ACCURACY = (
    "dev,name,batch_size,accuracy,graph_breaks\nxpu,a,8,pass,0\nxpu,b,8,fail_accuracy,2\nxpu,c,8,pass_due_to_skip,0\n"
)
SPEED = (
    "dev,name,batch_size,speedup,abs_latency\nxpu,z,0,0.000000,0.000000\n"
    "xpu,a,8,2.000000,10.500000\nxpu,b,4,1.500000,20.250000\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, name=f"{GROUP}.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (run,) = read_runs([str(tmp_path / name)], Rules())
        return run

    return read


def outcomes(run):
    return {each.test: each.outcome for each in run.results}


def test_a_row_is_a_test(read):
    assert outcomes(read(ACCURACY)) == {f"{GROUP}::a": "passed", f"{GROUP}::b": "failed", f"{GROUP}::c": "skipped"}


def test_eager_time_follows_from_the_speedup_and_zeros_are_a_failure(read):
    run = read(SPEED, "head.csv")
    assert [each.timings for each in run.results] == [(), (Timing(10.5, 21, 8),), (Timing(20.25, 30.375, 4),)]
    assert outcomes(run)["performance::z"] == "failed"


SAVED = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "a sep line": lambda text: "sep=;\r\n" + text.replace(",", ";"),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "empty rows and columns": lambda text: "\n,,\n" + text.replace("\n", ",,\n,,,,,,\n"),
    "a title": lambda text: "Nightly,,\nmade,today\n\n" + text,
    "a device in capitals": lambda text: text.replace("xpu,a", "XPU,a"),
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": lambda text: text.replace("dev,name", "Dev,NAME").replace("pass", "Pass"),
    "short numbers": lambda text: text.replace("0000", "").rstrip(),
    "other order": lambda text: "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines()),
}


@pytest.mark.parametrize("text", [ACCURACY, SPEED])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_that_a_spreadsheet_saved_gives_the_same(read, text, way):
    assert read(SAVED[way](text)) == read(text)


@pytest.mark.parametrize("text", [ACCURACY, SPEED, ACCURACY.replace("\n", f",{GROUP}.csv\n")], ids=range(3))
def test_a_file_cut_anywhere_gives_a_gap_or_only_true_rows(read, text):
    whole = read(text)
    for end in range(len(text)):
        try:
            run = read(text[:end])
        except InputError as error:
            assert GROUP in str(error)
            continue
        assert run.gaps or text[end - 1] == "\n" or text[end] == "\n"
        assert all(each in whole.results for each in run.results)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ACCURACY.replace("fail_accuracy", "passable"), "line 3: b has the status `passable`, which is not known"),
        (SPEED.replace("10.500000", "nan"), "line 3: a has `nan` for `abs_latency`"),
        (SPEED.replace("2.000000", "-2"), "line 3: a has `-2` for `speedup`"),
        (SPEED.replace("2.000000", "2,5"), "line 3: it has 6 cells, and the header 5"),
        (ACCURACY.replace(",a,", ",,"), "line 2: it names no model"),
        (SPEED.split("\n")[0] + "".join(f"\nxpu,m{n},0,0,0" for n in range(5)), "none of its 5 models got to run"),
    ],
)
def test_a_row_that_cannot_be_read_is_a_gap(read, text, said):
    assert said in read(text).gaps[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name,accuracy,graph_breaks\na,pass,0\n", "needs the columns .* and has name, accuracy, graph_breaks"),
        ("dev,name,batch_size,accuracy\n", "a header and no rows"),
        ("", "empty"),
        ("dev,name,batch_size,accuracy\n" + "\n" * 100_001, "limit of 100,000 rows"),
        ('dev,name,batch_size,accuracy\n"' + "x" * 200_000, "not a valid CSV"),
    ],
    ids=range(5),
)
def test_a_file_of_another_kind_is_refused(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)


def test_a_name_on_each_line_outlasts_renaming_and_joining(tmp_path):
    names = [f"{GROUP}.csv", f"{GROUP.replace('bf16', 'fp16')}.csv"]
    (tmp_path / "all.csv").write_text("".join(ACCURACY.replace("\n", f",{name}\n") for name in names))
    runs = read_runs([str(tmp_path)], Rules())
    assert [{test.partition("::")[0] + ".csv" for test in outcomes(run)} for run in runs] == [{name} for name in names]


@pytest.mark.parametrize("written", ["1,234.5", "1.234,5", "1\xa0234,5", "1'234.5"])
def test_thousands_may_be_set_apart(read, written):
    assert read(SPEED.replace("10.500000", f'"{written}"')).results[1].timings[0].compiled == 1234.5


def test_only_settings_in_a_name_tell_files_apart():
    assert group_of("head.csv", "accuracy") == group_of("base_accuracy.csv", "accuracy") == "accuracy"
    assert group_of(f"logs/{GROUP} (1).csv", "accuracy") == GROUP
    assert group_of("training_timm_models.csv", "accuracy") == "training_timm_models_accuracy"


def test_rows_of_one_model_are_tries_unless_their_devices_differ(read):
    again = read(ACCURACY + "xpu,b,8,pass,2\n").results[1]
    assert (again.outcome, len(again.failures)) == ("passed", 1)
    assert outcomes(read(ACCURACY + "cpu,b,8,pass,2\n"))[f"{GROUP}::b[xpu]"] == "failed"


def test_a_folder_gives_its_benchmarks_and_no_other_csv(tmp_path):
    files = {
        f"{GROUP}.csv": ACCURACY,
        f"{GROUP}_compilation_metrics.csv": "dev,name,batch_size,_compile\nxpu,a,8,1.5\n",
        "ut_failure_list.csv": "| a | b |\n",
        "inductor_torchbench_float32_inference_xpu_performance.csv": "model,ms\na,1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    runs = read_runs([str(tmp_path)], Rules())
    assert [(len(run.results), len(run.gaps)) for run in runs] == [(3, 0), (0, 1)]


def test_each_status_fails_in_its_own_way():
    found = {status: Rules().diagnose(failure_of(status)) for status in FAILURES}
    assert len({each.signature for each in found.values()}) == len(FAILURES)
    assert [found[each].category for each in ("fail_accuracy", "OOM", "timeout")] == ["code", "infra", "timeout"]
    assert not any(each.hidden for each in found.values())


def test_damage_never_raises_anything_else(read):
    rng = random.Random(0)
    for _ in range(200):
        data = bytearray(rng.choice([ACCURACY, SPEED]).encode())
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice(b'\0\n\r",;.-e9\xff')
        try:
            run = read(bytes(data))
        except InputError:
            continue
        assert run.results or run.gaps


LOG = """loading model: 0it
xpu  train a                                  
Traceback (most recent call last):
  File "a.py", line 1, in load
ConnectionError: tried again
pass
xpu  train b                                  
Traceback (most recent call last):
  File "b.py", line 2, in forward
RuntimeError: could not create a primitive
fail_to_run
"""  # noqa: W291


def test_a_log_beside_its_csv_gives_the_causes_and_no_fault(tmp_path):
    (tmp_path / f"{GROUP}_card0.log").write_text(LOG)
    assert "which is missing" in read_runs([str(tmp_path)], Rules())[0].gaps[0]
    (tmp_path / f"{GROUP}.csv").write_text(ACCURACY.replace("fail_accuracy", "fail_to_run"))
    (run,) = read_runs([str(tmp_path)], Rules())
    assert not (run.fault or run.gaps or run.results[0].failures)
    assert Rules().diagnose(run.results[1].failures[0]).cause == "RuntimeError: could not create a primitive"
