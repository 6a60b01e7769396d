import re
from pathlib import Path

import pytest

from ci.config.load import load_config
from ci.init.choose import InitOptions
from ci.init.write import init

WRAPPED = {
    ".github/scripts/bench.sh": 'python benchmarks/dynamo/"${SUITE}".py --"${SCENARIO}" -d "${DEVICE}" '
    '-n10 "${extra}" \\\n'
    '  --backend=inductor --timeout=10800 --disable-cudagraphs \\\n  --output="${LOG}".csv 2>&1 | tee -a log\n',
    ".github/workflows/e2e.yml": """\
jobs:
  test:
    steps:
      - if: contains(github.event_name, 'pull_request')
        with: {suite: huggingface, dt: "bfloat16,amp_fp16", mode: training, scenario: "${{ inputs.scenario }}"}
      - if: contains(inputs.kind, 'nightly')
        with: {suite: torchbench, dt: float32, mode: inference}
""",
}
DIRECT = {
    ".github/workflows/e2e.yml": """\
jobs:
  test:
    steps:
      - run: python pytorch/benchmarks/dynamo/timm_models.py --accuracy --amp --amp-dtype float16 -d xpu -x vit > log
"""
}


@pytest.fixture
def models(tmp_path, write, git, monkeypatch):
    def models(files):
        monkeypatch.chdir(tmp_path)
        git("init", "--quiet")
        for name, text in ({"tests/test_a.py": "import torch\n"} | files).items():
            write(name, text)
        given = InitOptions(config=Path("matrix/ci.yaml"), uses="acme/xpu-ci@" + "1" * 40)
        said = "\n".join(init(tmp_path.resolve(), given))
        return {
            name: " ".join(each.args) for name, each in load_config(given.config).suites.items() if each.models
        }, said

    return models


def test_it_takes_what_pull_requests_run_with_the_options_of_the_script(models):
    found, _ = models(WRAPPED | {"pytorch/README": ""})
    assert len(found) == 4
    assert found["huggingface-amp_fp16-training-performance"] == (
        "--performance --training --amp --amp-dtype=float16 -n10 --backend=inductor --disable-cudagraphs"
    )


def test_it_takes_a_plain_command(models):
    found, _ = models(DIRECT | {"pytorch/README": ""})
    args = "--accuracy --inference --amp --amp-dtype=float16 -x=vit --backend=inductor"
    assert found == {"timm_models-amp_fp16-inference-accuracy": args}


def test_a_suite_whose_models_nothing_installs_is_a_comment_to_turn_on(models):
    files = {name: text.replace("huggingface", '"timm_models,torchbench"') for name, text in WRAPPED.items()}
    found, said = models(files | {"pytorch/README": "", ".github/labels.txt": "disable_e2e"})
    assert {name.partition("-")[0] for name in found} == {"timm_models"} and "TorchBench" in said

    path = Path("matrix/ci.yaml")
    path.write_text(re.sub(r"(?m)^(  +)# ", r"\1", path.read_text()))
    assert sum("torchbench" in name for name in load_config(path).suites) == len(found)


def test_with_no_checkout_of_pytorch_it_says_what_is_left(models):
    found, said = models(DIRECT)
    assert not found
    assert "needs a checkout of PyTorch" in said
