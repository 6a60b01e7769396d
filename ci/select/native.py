"""From a change to C++ to the operators that it can reach, with no build."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ci.git.tree import Tree
from ci.select.definitions import Definition, definitions
from ci.select.graph import Chain, Graph, Reached
from ci.select.preprocess import Preprocessor
from ci.select.registry import YAML_NAME, Entry, Registry, operator_of, read_entries

_CPP = re.compile(r"\.(c|cc|cpp|cxx|cu|hip|sycl|mm|h|hh|hpp|hxx|inl|inc|ipp|tpp|cuh)$", re.I)
_OF_TESTS = re.compile(r"(^|/)(tests?|benchmarks?|examples?|third_party)/")
_BACKEND = re.compile(r"\bREGISTER_([A-Z0-9]+)_DISPATCH\b")


class Traced(NamedTuple):
    """What a change reaches."""

    chains: dict[str, Chain]  # for each operator: the changed file, then the definitions up to the registered one
    untraced: list[str]  # why it may reach everything


def can_trace(path: str) -> bool:
    """Whether `trace` follows a change to this file. The C++ of tests and of other projects is not the library's."""
    return bool(_CPP.search(path) or posixpath.basename(path) == YAML_NAME) and not _OF_TESTS.search(path)


def trace(changed: Collection[str], base: Tree, head: Tree, upstream: list[Entry], devices: Collection[str]) -> Traced:
    """The operators that the `changed` files reach. `upstream` has the entries of its `native_functions.yaml`."""
    traced = Traced({}, [])
    own = [path for path in sorted(base.files | head.files) if can_trace(path) and not _CPP.search(path)]
    entries = [*upstream, *(entry for path in own for entry in _entries(path, path in changed, base, head, traced))]

    def read_base(path: str) -> bytes | None:
        return (base if path in changed else head).read(path)

    new = Preprocessor([path for path in head.files if can_trace(path) and _CPP.search(path)], head.read)
    old = Preprocessor(
        [p for p in new.files | {*changed} if _CPP.search(p) and (p in base.files or p not in changed)], read_base
    )
    current: list[Definition] = []
    added: list[Definition] = []
    removed: list[Definition] = []
    expanded: set[str] = set()
    for path in sorted(new.files | old.files):
        now = _definitions(new, path, expanded)
        current += now
        # A macro of a changed header changes the definitions that use it.
        if any(not side.closure(path).isdisjoint(changed) for side in (new, old) if path in side.files):
            before = _definitions(old, path, expanded)
            added += _only_in(now, before)
            removed += _only_in(before, now)
    words = {
        word.lower() for each in current if each.kind == "stub" for word in _BACKEND.findall(" ".join(each.content))
    }
    registry = Registry.shipped(entries, {*devices, *words} - {"arch", "no"})
    graph = Graph([*current, *removed], lambda path: new.closure(path) | old.closure(path), registry, removed)

    untraced: dict[tuple[str, str], str] = {}
    for root in [*added, *removed]:
        for reach in _reaches(root, expanded, graph):
            for operator, chain in reach.operators.items():
                if operator not in traced.chains or len(chain) + 1 < len(traced.chains[operator]):
                    traced.chains[operator] = (root.file, *chain)
            for chain, why in reach.untraced:
                untraced.setdefault((root.file, chain[-1]), f"{root.file}: {' → '.join(chain)} {why}")
    traced.untraced.extend(untraced.values())
    return traced


def _definitions(side: Preprocessor, path: str, expanded: set[str]) -> list[Definition]:
    if path not in side.files:
        return []
    source = side.source(path)
    expanded |= source.expanded
    return definitions(path, source)


def _only_in(these: list[Definition], those: list[Definition]) -> list[Definition]:
    surplus = Counter(each.content for each in these) - Counter(each.content for each in those)
    return [each for each in these if each.content in surplus]


def _reaches(root: Definition, expanded: set[str], graph: Graph) -> Iterator[Reached]:
    """What a changed definition reaches, and then those whose meaning it may change without their naming it."""
    yield (reach := graph.reach([root]))
    # What nothing is seen to use is dead, or else a specialisation, a registrar, or a macro for upstream's headers.
    unused = not any(reach) and root.kind != "prototype" and root not in graph.removed and root.label not in expanded
    if root.kind == "setting" or unused:
        around = graph.reach_around(root.file, not root.label.startswith("#include"))
        yield Reached(
            {operator: (root.label, *chain) for operator, chain in around.operators.items()},
            [((root.label, *chain), why) for chain, why in around.untraced],
        )


def _entries(path: str, is_changed: bool, base: Tree, head: Tree, traced: Traced) -> list[Entry]:
    """The entries of one of the repository's own `native_functions.yaml`. Those that changed go into `traced`."""
    now = read_entries(head.read(path))
    before = read_entries(base.read(path)) if is_changed else now
    if now is None or before is None:
        traced.untraced.append(f"{path} does not parse")
        return []
    differing = {repr(entry) for entry in now} ^ {repr(entry) for entry in before}
    for entry in [*now, *before]:
        if repr(entry) in differing:
            traced.chains[operator_of(entry)] = (path, "its entry")
    return [*now, *before] if is_changed else now
