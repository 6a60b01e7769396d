import shutil

import pytest
from msgspec.structs import replace

from ci.config.schema import Upstream
from ci.execute.job import run_job

SPREAD = """
@pytest.mark.parametrize("n", range(24))
def test_it(n):
    pathlib.Path(f"ran-{n}").touch(exist_ok=False)
    pathlib.Path("on-" + os.environ[MASK]).touch()
    assert os.environ["OMP_NUM_THREADS"]
    while len(list(pathlib.Path().glob("on-*"))) < 2: time.sleep(0.01)
"""
LOST = "raise RuntimeError('UR_RESULT_ERROR_DEVICE_LOST')"


def used(project):
    return sorted(path.name[3:] for path in project.root.glob("on-*"))


def test_the_healthy_devices_share_the_tests(project):
    project.with_devices(4, sick={1: "total = 0", 3: "os.abort()"})
    project.write("test_a.py", "MASK = 'ZE_AFFINITY_MASK'" + SPREAD)
    run = project.run(test_timeout=60)
    assert [result.outcome for result in run.results] == ["passed"] * 24
    assert used(project) == sorted({result.device for result in run.results}) == ["0", "2"]
    assert run.warnings[0] == "xpu device 1 failed its probe: RuntimeError: a kernel gave 0 in place of 56"
    assert (len(run.warnings), run.gaps) == (2, ())
    seen = run.environment
    assert (seen.device, seen.devices, seen.driver, seen.runtime) == (
        "Fake Arc",
        2,
        "1.6.3",
        "Level-Zero, xpu 20250101",
    )
    assert (seen.torch, seen.upstream) == ("2.9.0+fake", "abc123")


@pytest.mark.parametrize(("hip", "mask"), [(None, "CUDA_VISIBLE_DEVICES"), ("6.4", "HIP_VISIBLE_DEVICES")])
def test_a_mask_that_is_set_is_narrowed(project, monkeypatch, hip, mask):
    project.with_devices(8, device="cuda", hip=hip)
    monkeypatch.setenv(mask, "4,5,6,7")
    project.write("test_a.py", f"MASK = {mask!r}" + SPREAD)
    project.run(test_timeout=60, devices_per_worker=2)
    assert used(project) == ["4,5", "6,7"]


def test_a_device_that_dies_is_dropped_and_its_tests_go_to_the_others(project):
    project.with_devices(2)
    project.write(
        "test_a.py",
        f"""
        SICK = pathlib.Path("../fake/sick-0")
        @pytest.mark.parametrize("n", range(16))
        def test_it(n):
            if os.environ["ZE_AFFINITY_MASK"] == "0":
                SICK.write_text({LOST!r})
                {LOST}
            while not SICK.exists(): time.sleep(0.01)
        """,
    )
    run = project.run(test_timeout=60, retries=1)
    assert [(result.outcome, result.device) for result in run.results] == [("passed", "1")] * 16
    assert [failure.device for result in run.results for failure in result.failures] == ["0"]
    assert "dropped during the run" in run.warnings[0] and run.gaps == ()


def test_a_device_that_vanishes_does_not_fail_every_test(project):
    project.with_devices(1)
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(6))
        def test_it(n):
            pathlib.Path("../fake/sick-0").write_text("total = 0")
            raise RuntimeError("No XPU devices are available")
        """,
    )
    assert [result.outcome for result in project.run().results] == ["failed"] * 3 + ["not_run"] * 3


def test_a_retry_goes_to_another_device(project):
    project.with_devices(2)
    project.write("test_a.py", "def test_a(): assert False")
    [result] = project.run(retries=1).results
    assert sorted(failure.device for failure in result.failures) == ["0", "1"]


def test_losing_the_last_device_blames_only_the_first_test(project):
    project.with_devices(4)
    project.write("test_a.py", f"def test_a(): open('../fake/sick-2', 'w').write({LOST!r}); {LOST}\ndef test_b(): pass")
    run = project.run({"devices": ["2"]}, retries=1)
    assert project.outcomes(run) == {"test_a": "failed", "test_b": "not_run"}
    assert project.rules.diagnose(run.fault).category == "infra" and len(run.gaps) == 1


@pytest.mark.parametrize(
    ("devices", "platform", "reason"),
    [
        ({"count": 0}, {}, "No XPU devices are available: PyTorch sees 0"),
        ({"count": 1, "sick": {0: "os.abort()"}}, {}, "xpu device 0 failed its probe"),
        ({"count": 1, "sick": {0: "import time; time.sleep(120)"}}, {"probe_timeout": 2}, "no answer in 2 s"),
        ({"count": 1, "fp64": False}, {}, "lacks fp64, which is not in the platform's `lacks`"),
        ({"count": 1}, {"min_devices": 2}, "beyond 1, and 2 are needed"),
        (None, {"min_disk_gb": 1e9}, "`min-disk-gb` is 1e+09"),
        (None, {"tools": ("ninja",), "env": {"PATH": ""}}, "ninja: command not found"),
    ],
)
def test_a_sick_runner_is_infra_and_blames_no_test(project, devices, platform, reason):
    if devices:
        project.with_devices(**devices)
    project.platform.update(platform)
    project.write("test_a.py", "def test_a(): pass")
    run = project.run()
    assert not run.results and reason in run.gaps[0]
    assert project.rules.diagnose(run.fault).category == "infra"


def test_a_capability_that_is_wrongly_declared_lacking_is_a_warning(project):
    project.with_devices(1)
    project.platform["lacks"] = ("float64",)
    project.write("test_a.py", "def test_a(): pass")
    run = project.run()
    assert project.outcomes(run) == {"test_a": "passed"} and "has fp64" in run.warnings[0]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_upstream_commit(project, git, monkeypatch):
    def upstream(root):
        plan = replace(project.plan(), upstream=Upstream(root=str(root)))
        return run_job(plan, plan.jobs()[0], project.out, project.options()).environment.upstream

    project.with_devices(0)
    git("init")
    git("commit", "--allow-empty", "-m", "first")
    assert (upstream(project.folder), upstream(project.root)) == (git("rev-parse", "HEAD"), "abc123")
    monkeypatch.setenv("XPU_CI_UPSTREAM_COMMIT", "given")
    assert upstream(project.folder) == "given"


@pytest.mark.parametrize(
    ("selector", "mask", "expected"),
    [
        ("level_zero:2,3", "", ["2", "3"]),
        ("level_zero:0,2;opencl:*", "5,6,7", ["5", "7"]),
        ("*:gpu", "1,4", ["1", "4"]),
    ],
)
def test_the_indices_of_a_selector_become_the_mask(project, monkeypatch, selector, mask, expected):
    project.with_devices(2)
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", selector)
    monkeypatch.setenv("ZE_AFFINITY_MASK", mask)
    no_index = "    assert not any(map(str.isdigit, os.environ['ONEAPI_DEVICE_SELECTOR']))\n"
    project.write("test_a.py", "MASK = 'ZE_AFFINITY_MASK'" + SPREAD + no_index)
    assert {result.outcome for result in project.run(test_timeout=60).results} == {"passed"}
    assert used(project) == expected


def test_a_selector_that_cannot_become_a_mask_is_refused(project, monkeypatch):
    project.with_devices(2)
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "!level_zero:0")
    project.write("test_a.py", "def test_a(): pass")
    [gap] = project.run().gaps
    assert "ONEAPI_DEVICE_SELECTOR" in gap and "ZE_AFFINITY_MASK" in gap


@pytest.mark.parametrize("lacks", [(), ("bf16",)])
def test_a_device_that_emulates_bfloat16_may_be_said_to_lack_it(project, lacks):
    project.with_devices(1)
    project.platform["lacks"] = lacks
    project.write("test_a.py", "def test_a(): pass")
    run = project.run()
    assert (run.warnings, run.gaps) == ((), ())


def test_an_error_of_the_runtime_costs_a_new_process_and_no_restart(project):
    project.with_devices(1)
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("text", ["UR backend failed. UR backend returns:45", "XPU out of memory.", "", ""])
        def test_it(text):
            pathlib.Path(f"on-{os.getpid()}").touch()
            if text: raise RuntimeError(text)
        """,
    )
    run = project.run(max_restarts=0)
    assert [result.outcome for result in run.results] == ["failed", "failed", "passed", "passed"]
    assert (len(used(project)), run.gaps) == (3, ())


def test_a_kernel_that_faults_after_its_test_has_returned_fails_that_test(project):
    project.write(
        "test_a.py",
        """
        import types
        queued = []
        def synchronize():
            if queued: raise RuntimeError("CUDA error: an illegal memory access was encountered")
        sys.modules["torch.cuda"] = types.SimpleNamespace(is_initialized=lambda: True, synchronize=synchronize)
        def test_launches(): queued.append(1)
        def test_next(): synchronize()
        """,
    )
    assert project.outcomes(project.run()) == {"test_launches": "failed", "test_next": "passed"}
