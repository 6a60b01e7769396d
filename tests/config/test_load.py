import pytest

from ci.config.load import load_config
from ci.errors import InputError

CLEAN = """\
platforms:
  arc: {runs-on: [self-hosted, arc], os: linux, device: xpu, lacks: [fp64], env: {LEVEL: 3.10, FLAG: no}}
  cpu: {runs-on: ubuntu-latest}
dtypes:
  half: [float16, bfloat16]
  double: [float64, complex128]
suites:
  ops:
    root: tests
    shards: 4
"""


def test_values_keep_the_type_that_is_wanted(write):
    config = load_config(write("ci.yaml", CLEAN))
    assert config.platforms["arc"].env == {"LEVEL": "3.10", "FLAG": "no"}
    assert config.platforms["cpu"].runs_on == ("ubuntu-latest",)
    assert (config.groups("arc", "ops"), config.groups("cpu", "ops")) == (
        ["half", "other"],
        ["half", "double", "other"],
    )


@pytest.mark.parametrize(
    "saved",
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n\r\n")).encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        CLEAN.replace("runs-on", "Runs_On").replace("linux", "Linux").replace("fp64", "FP64").encode(),
        CLEAN.replace("[float16", "[torch.Float16").replace("4\n", '"4"\n').encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(write, saved):
    path = write("ci.yaml", CLEAN)
    clean = load_config(path)
    path.write_bytes(saved)
    assert load_config(path) == clean


BOMB = "a: &a [x, x]\n" + "".join(
    f"{'a' * (n + 2)}: &{'a' * (n + 2)} [{('*' + 'a' * (n + 1) + ', ') * 9}x]\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN.replace("shards", "shrads"), 10, "did you mean `shards`?"),
        (CLEAN.replace("shards: 4", "shards: 0"), 10, "at least 1"),
        (CLEAN.replace("shards: 4", "shards: many"), 10, "not a whole number"),
        (CLEAN + "    shard-minutes: 5\n", 8, "not both"),
        (CLEAN + "    preload: torch, numpy\n", 8, "takes names of modules"),
        ("suites: {native: {ctest: build, preload: [numpy]}}\n", 1, "is for pytest"),
        (CLEAN + "    platforms: [ark]\n", 11, "did you mean `arc`?"),
        (CLEAN + "exclude: [{dtype: hlaf}]\n", 11, "did you mean `half`?"),
        (CLEAN + "max-lost: 0.5\n", 11, "percentage"),
        (CLEAN + "files: [a]\n", 11, "unknown key"),
        (CLEAN + "include: [gone/*.yaml]\n", 11, "matches no file"),
        (CLEAN.replace("  cpu:", "  arc:"), 3, "given twice, first on line 2"),
        (CLEAN.replace("  cpu:", "  ARC:"), 3, "only in letter case"),
        (CLEAN.replace("  cpu:", "  a/b:"), 3, "a name is"),
        (CLEAN.replace("runs-on: ubuntu-latest", "os: linux"), 3, "`runs-on` is missing"),
        (CLEAN.replace("fp64", "fp46"), 2, "no capability"),
        (CLEAN.replace("[float64", "[float16"), 6, "already in the group `half`"),
        (CLEAN.replace("  double:", "  other:"), 6, "built in"),
        (CLEAN.replace("    root", "\troot"), 9, "not tabs"),
        (f"```yaml\n{CLEAN}```\n", 1, "Markdown"),
        (CLEAN.replace("runs-on: ubuntu-latest", "runs-on: a, device: xpu."), 3, "no device type"),
        ("- a\n", 1, "key: value"),
        ("a: " + "[" * 100 + "]" * 100, 1, "past the limit"),
        ("a: &a [*a]\n", 1, "past the limit"),
        (BOMB, 8, "past the limit"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mistake_is_named_with_its_line(write, text, line, cause):
    path = write("ci.yaml", text)
    with pytest.raises(InputError) as caught:
        load_config(path)
    assert (caught.value.where, caught.value.line) == (str(path), line)
    assert cause in caught.value.cause


def test_includes_merge_and_keep_their_own_folder(write, tmp_path, monkeypatch):
    write("runners/a.yaml", "include: ../matrix/ci.yaml\nplatforms: {a: {runs-on: a}}\nsuites: {own: {root: here}}")
    write("matrix/ci.yaml", "include: [../runners/*.yaml]\nplatforms: {a: {args: [-x]}}\nsuites: {ops: }")
    monkeypatch.chdir(tmp_path)
    config = load_config(tmp_path / "matrix/ci.yaml")
    assert (config.platforms["a"].runs_on, config.platforms["a"].args) == (("a",), ("-x",))
    assert {name: suite.root for name, suite in config.suites.items()} == {"ops": "matrix", "own": "runners/here"}
    assert config.files == ("matrix/ci.yaml", "runners/a.yaml")


def test_a_value_set_in_two_files_names_both(write):
    write("a.yaml", "platforms:\n  a: {runs-on: one}")
    with pytest.raises(InputError, match=r"a\.yaml:2: platforms\.a\.runs-on is already set in .*ci\.yaml:3"):
        load_config(write("ci.yaml", "include: a.yaml\nplatforms:\n  a: {runs-on: two}"))


def test_exclusions_and_a_suites_own_platforms(write):
    text = (
        CLEAN + "  native: {ctest: build, by-dtype: false, platforms: cpu}\nexclude: [{platform: cpu, dtype: half}]\n"
    )
    config = load_config(write("ci.yaml", text))
    assert (config.groups("cpu", "ops"), config.groups("cpu", "native")) == (["double", "other"], ["other"])
    assert config.suites_on("arc") == ["ops"]
