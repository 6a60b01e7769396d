"""Writes ci/select/upstream.json: the operators that PyTorch serves through each dispatch stub and each kernel.

Usage: upstream_operators.py PYTORCH_SOURCE [NATIVE_FUNCTIONS.yaml ...]

A wheel has no C++ source, and the job that plans has no PyTorch at all, so these facts ship with xpu-ci. Stubs are
traced in the source as a backend's code is. Each further file, as of a newer release, adds its kernels.
"""

import dataclasses
import re
import sys
from collections import defaultdict
from pathlib import Path

import msgspec

from ci.git.tree import on_disk
from ci.select.definitions import Definition, definitions
from ci.select.graph import Graph
from ci.select.preprocess import Preprocessor
from ci.select.registry import YAML_NAME, Registry, Table, family, read_entries, spelled

NATIVE, QUANTIZER = "aten/src/ATen/native", "aten/src/ATen/quantized"
# The code that every backend shares, and CUDA's host code, which other backends follow.
SHARED = re.compile(rf"({QUANTIZER}|{NATIVE}(/(sparse|nested|quantized|transformers))?(/cuda)?)/[^/]*\.(cpp|h)")
OUT = Path(__file__).resolve().parents[1] / "ci/select/upstream.json"


class WithMethods(Registry):
    """Upstream's operators also call virtual methods of their own name, as `dequantize` does a quantizer's."""

    def operators(self, definition: Definition) -> set[str]:
        if definition.scope and definition.kind == "function":
            free = dataclasses.replace(definition, scope="native")
            return super().operators(definition) | super().operators(free)
        return super().operators(definition)


def main(source: Path, *newer: Path) -> None:
    entries = [
        entry for path in (source / NATIVE / YAML_NAME, *newer) for entry in read_entries(path.read_bytes()) or ()
    ]
    registry = WithMethods(entries)
    tree = on_disk(source, [NATIVE, QUANTIZER])
    files = Preprocessor(list(filter(SHARED.fullmatch, tree.files)), tree.read)
    found = [each for path in sorted(files.files) for each in definitions(path, files.source(path))]
    graph = Graph([each for each in found if each.kind != "stub"], files.closure, registry)
    stubs = defaultdict(set)
    for each in found:
        if each.kind == "prototype" and each.label.endswith("_DISPATCH"):
            stub = Definition(
                file=each.file, kind="stub", label=each.names[0], content=(), names=each.names, namespace=each.namespace
            )
            reach = graph.reach([stub])
            stubs[stub.label] |= set(map(family, reach.operators))
    version = (source / "version.txt").read_text(encoding="utf-8").strip()
    table = Table(
        source=f"Facts about PyTorch (BSD-3-Clause), written by scripts/upstream_operators.py; stubs as of {version}",
        stubs={name: spelled(name, stubs[name]) for name in sorted(stubs) if stubs[name]},
        kernels=registry.table(),
    )
    OUT.write_bytes(msgspec.json.format(msgspec.json.encode(table), indent=1) + b"\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if sys.argv[1:] else sys.exit(__doc__)
