"""What a change does to the tests of one suite: which it edits, deletes, renames or names."""

import difflib
import functools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, product

from ci.change.definitions import Definition, Module
from ci.change.files import Change, supports_tests
from ci.config.dtypes import DTYPES
from ci.model import Frame, file_of
from ci.text.decode import to_text

SIMILAR = 0.6  # the share of its words that a function keeps where it is renamed and edited at once
MAX_PAIRS = 2500  # of removed and added functions, for which that is worked out

_DEVICE = re.compile(r"_(?:cpu|cuda|xpu|mps|meta)(?=_|$)")
_CLASS_DEVICE = re.compile(r"(?:CPU|CUDA|XPU|MPS|META)$")
_COMMENT = re.compile(r"(?m)(?:^|\s)#.*")
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_GTEST = re.compile(  # up to the next one
    r"(?s)(TEST\w*\(\s*(?:DISABLED_)?(\w+)\s*,\s*(?:DISABLED_)?(\w+)\s*\).*?)\s*(?=\n\s*\w*TEST\w*\(|\Z)"
)
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
_DECLARATION = re.compile(r"(?m)^\s*(?:\w*(?:TEST|test|CASE)\w* ?\(|NAME ).*")  # of gtest or of CMake
_LITERAL = re.compile(r"""["']([\w.]+)["']|\btorch\.(\w+)""")


def names_of(test: str) -> set[str]:
    """Each whole name by which one can mean a test: of its file, class, function, parameters or dtype."""
    file, *classes, function = test.partition("[")[0].split("::") if "::" in test else ("", test)
    parameters = test.partition("[")[2].removesuffix("]")
    names = {test, file, posixpath.basename(file), *classes, parameters, *parameters.split("-")}
    names |= {word for word in function.split("_") if word in DTYPES}
    names |= {*_function_names(test), f"{function}[{parameters}]", *(_CLASS_DEVICE.sub("", each) for each in classes)}
    return names - {""}


def _function_names(test: str) -> set[str]:
    """The function's name, also without the dtype and the device that PyTorch adds."""
    function = test.partition("[")[0].rpartition("::")[2]
    device = _DEVICE.search(function)
    return {function, function[: device.start()], function[: device.end()]} if device else {function}


class TestEdits:
    """Without the changed files' contents, no test counts as edited, and only a moved file as a rename."""

    __test__ = False

    def __init__(self, change: Change, root: str) -> None:
        self._change, self._root = change, root
        self._files = [path for path in change.kinds if path.endswith(".py") and supports_tests(path)]
        self._modules = functools.cache(self._parse)

    @property
    def any(self) -> bool:
        """Whether the change touches a file of tests."""
        return bool(self._files)

    @property
    def may_rename(self) -> bool:
        """Whether it touches one of those, or one that may declare a native test."""
        return self.any or bool(self._change.first("native", "setup"))

    def path(self, file: str) -> str:
        """Where a file of the suite is in the repository."""
        return file and posixpath.normpath(posixpath.join(self._root, file))

    def edits(self, test: str, *, parameters: bool = True) -> bool:
        """Whether the change edits or deletes the function behind an id of the base."""
        old, new = self._modules(self.path(file_of(test)))
        if new.unreadable or (before := old.of_test(test)) is None:
            return False
        after = self._successors.get(before[:3]) or self._modules(before.path)[1].definitions.get(before[1:3])
        return after is None or after.code != before.code or (parameters and after.parameters != before.parameters)

    def asks_for(self, test: str, *, gone: bool, file_skipped: bool) -> bool:
        """Whether the change itself, by name, stops a test that is now `gone`, or skipped alone or with its file."""
        old, new = self._modules(self.path(file_of(test)))
        old_id = self.old_id(test) or test
        deleted = old.exists and not new.exists and self.path(file_of(test)) not in self._moved.values()
        if (deleted and not old.of_test(test)) or self.edits(old_id, parameters=gone):
            return True
        if gone and (function := old.of_test(test)) and _hides(function, self._successors.get(function[:3])):
            return True
        before = self._modules(self._moved.get(self.path(file_of(test)), self.path(file_of(old_id))))[0]
        if file_skipped and any("skip" in each.lower() for each in new.statements() - before.statements()):
            return True
        fewer, more = self._words
        if any(name in more or (gone and name in fewer) for name in _function_names(test)):
            return True
        name = test.partition("[")[0].rpartition("::")[2]
        dropped = self._dropped
        return gone and (not names_of(test).isdisjoint(dropped) or any(f"_{each}_" in name for each in dropped))

    def edits_case(self, case: str) -> bool:
        """Whether the change edits or adds a gtest case, such as `Sizes/Gemm.Batched/3`."""
        suite, _, name = case.partition(".")
        return (suite.rpartition("/")[2], name.partition("/")[0]) in self._edited_cases

    def old_id(self, test: str) -> str | None:
        """The id that a test had before its function or its file got another name, or its parameters another order."""
        if ".py" not in file_of(test):
            return old if (old := self.old_name(test)) != test else None
        path = self.path(file_of(test))
        after = self._modules(path)[1].of_test(test) if self._files else None
        before = after and (self._predecessors.get(after[:3]) or self._modules(path)[0].definitions.get(after[1:3]))
        if not (before and after):
            return None
        scope, bracket, parameters = test.partition("::")[2].partition("[")
        parameters = parameters and before.parameters_from(after, parameters[:-1]) + "]"
        owner, _, name = scope.rpartition("::")
        owner = before.owner + owner.removeprefix(after.owner) if owner.startswith(after.owner) else owner
        parts = posixpath.relpath(before.path, self._root), owner, before.name + name.removeprefix(after.name)
        old = "::".join(filter(None, parts)) + bracket + parameters
        return None if old == test else old

    def adds(self, test: str) -> bool:
        """Whether the function behind an id is the change's own."""
        old, new = self._modules(self.path(file_of(test)))
        return bool(new.of_test(test)) and not (old.of_test(test) or self.old_id(test))

    def old_name(self, name: str) -> str:
        """What a test of ctest or a case of gtest was called before the change."""
        own = set(_IDENTIFIER.findall(name.removeprefix("case "))[-2:])
        swaps = next((swaps for words, swaps in self._redeclared if own <= words and not own.isdisjoint(swaps)), {})
        return _IDENTIFIER.sub(lambda word: swaps.get(word[0], word[0]), name)

    def renames(self, gone: Sequence[str], new: Sequence[str]) -> dict[str, str]:
        """Pairs the ids that only the change has with those that only the base has."""
        left = dict.fromkeys(filter(self._in_changed_file, gone))
        by_name, found = _by_name(left), {}
        unpaired: dict[str, list[str]] = defaultdict(list)
        for test in filter(self._in_changed_file, new):
            old = self.old_id(test) or by_name.get(_name(test)) or test
            if old in left:
                found[test] = old
                del left[old]
            else:
                unpaired[old.partition("[")[0]].append(test)
        functions: dict[str, list[str]] = defaultdict(list)
        for test in left:
            functions[test.partition("[")[0]].append(test)
        for function, tests in unpaired.items():  # parameters with new ids
            if len(tests) == len(functions[function]) and self.edits(function):
                found.update(zip(tests, functions[function], strict=True))
        return found

    def lines_of(self, frame: Frame) -> Collection[int] | None:
        """The lines on which a frame of the base may stand after the change; None if that is not known."""
        path = self._change.touches(frame.file)
        if path is None:
            return [frame.line]
        old, new = self._modules(path)
        before = old.at_line(frame.line)
        after = before and (self._successors.get(before[:3]) or new.definitions.get(before[1:3]))
        if not (before and after):
            return None
        if before.lines[1:] == after.lines[1:]:
            return [frame.line - before.start + after.start]
        text, lines = before.lines[frame.line - before.start], list(enumerate(after.lines, after.start))
        return [at for at, line in lines if line == text] or [at for at, line in lines if line not in before.lines]

    def _in_changed_file(self, test: str) -> bool:
        """A native test's id does not say where it is declared."""
        return self.path(file_of(test)) in self._change.kinds or (".py" not in file_of(test) and bool(self._redeclared))

    @functools.cached_property
    def _moved(self) -> dict[str, str]:
        """The old path of each file of tests that is moved with no edit."""
        contents = {path: self._change.contents(path) for path in self._files}
        removed = {old: path for path, (old, new) in contents.items() if old and new is None}
        return {path: removed[new] for path, (old, new) in contents.items() if old is None and new in removed}

    @functools.cached_property
    def _redeclared(self) -> list[tuple[set[str], dict[str, str]]]:
        """Each line that declares a native test under new names: its words, and the old name for each new one."""
        found = []
        for path in (path for path, kind in self._change.kinds.items() if kind in ("native", "setup")):
            old, new = (to_text(source or b"") for source in self._change.contents(path))
            were, are = ({*map(str.strip, _DECLARATION.findall(text))} for text in (old, new))
            known = set(_IDENTIFIER.findall(old)) if were - are else set()
            for before, after in islice(product(sorted(were - are), sorted(are - were)), MAX_PAIRS):
                words = _IDENTIFIER.findall(after)
                swaps = {now: was for now, was in zip(words, _IDENTIFIER.findall(before), strict=False) if now != was}
                if _IDENTIFIER.split(before) == _IDENTIFIER.split(after) and not known.issuperset(swaps):
                    found.append((set(words), swaps))
        return sorted(found, key=lambda each: len(each[1]))

    def _parse(self, path: str) -> tuple[Module, Module]:
        before, after = (
            self._change.contents(path) if path in self._change.kinds and path.endswith(".py") else (None,) * 2
        )
        return Module(path, before), Module(path, after)

    @functools.cached_property
    def _successors(self) -> dict[tuple[str, ...], Definition]:
        return {before[:3]: after for before, after in self._pairs}

    @functools.cached_property
    def _predecessors(self) -> dict[tuple[str, ...], Definition]:
        return {after[:3]: before for before, after in self._pairs}

    @functools.cached_property
    def _pairs(self) -> list[tuple[Definition, Definition]]:
        """Each function that the change removes, with the one that it adds in its place."""
        removed, added = [], []
        for old, new in map(self._modules, self._files):
            removed += [each for key, each in old.definitions.items() if key not in new.definitions]
            added += [each for key, each in new.definitions.items() if key not in old.definitions]
        pairs = []
        for before, after in _likeliest_first(removed, added):
            if before in removed and after in added:
                pairs.append((before, after))
                removed.remove(before)
                added.remove(after)
        return pairs

    @functools.cached_property
    def _edited_cases(self) -> set[tuple[str, str]]:
        edited = set()
        for path in (path for path, kind in self._change.kinds.items() if kind == "native"):
            old, new = (set(_GTEST.findall(to_text(source or b""))) for source in self._change.contents(path))
            edited |= {(suite, name) for _, suite, name in new - old}
        return edited

    @functools.cached_property
    def _words(self) -> tuple[set[str], set[str]]:
        """The words that the change takes out of its files, and those that it puts in."""
        counts = self._counts([path for path, kind in self._change.kinds.items() if kind != "docs"], _WORD)
        return {word for old, new in counts for word in old - new}, {word for old, new in counts for word in new - old}

    @functools.cached_property
    def _dropped(self) -> set[str]:
        """The strings, dtypes and classes that it takes out of the files of tests, as from a table of operators."""
        literals, words = self._counts(self._files, _LITERAL), self._counts(self._files, _WORD)
        classes = {word for old, new in words for word in old - new if word.startswith("Test")}
        return classes | {word.replace(".", "_") for old, new in literals for word in old - new}

    def _counts(self, paths: Iterable[str], pattern: re.Pattern[str]) -> list[tuple[Counter[str], Counter[str]]]:
        """Before and after, for each file. Test files count as one, so that a move or a rename names no test."""
        counts: dict[str, tuple[Counter[str], Counter[str]]] = defaultdict(lambda: (Counter(), Counter()))
        for path in paths:
            sides = counts["" if self._change.kinds[path] == "test" else path]
            for side, source in zip(sides, self._change.contents(path), strict=True):
                side.update(_matches(pattern, _COMMENT.sub("", to_text(source or b""))))
        for before, after in self._pairs if pattern is _WORD else ():
            counts[""][0][before.name] -= 1
            counts[""][1][after.name] -= 1
        return list(counts.values())


def _hides(before: Definition, after: Definition | None) -> bool:
    """Whether a function or its class is renamed so that pytest no longer takes it for a test."""
    return after is not None and (
        not after.name.startswith("test") or (before.owner.startswith("Test") and not after.owner.startswith("Test"))
    )


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    for found in pattern.finditer(text):
        word = found[found.lastindex or 0]
        yield from {word, *word.split(".")} if pattern is _WORD else [word]


def _name(test: str) -> str:
    """An id without its file; a file's own result goes by the file's name."""
    return test.partition("::")[2] or posixpath.basename(test)


def _by_name(tests: Collection[str]) -> dict[str, str]:
    counts = Counter(map(_name, tests))
    return {_name(test): test for test in tests if counts[_name(test)] == 1}


def _likeliest_first(removed: list[Definition], added: list[Definition]) -> Iterator[tuple[Definition, Definition]]:
    """The same name and code, the same code, the same name, and at last much the same words."""
    for fields in (("owner", "name", "code"), ("name", "code"), ("code",), ("name",)):
        index = defaultdict(list)
        for each in added:
            index[tuple(getattr(each, field) for field in fields)].append(each)
        for before in list(removed):
            yield from ((before, after) for after in index[tuple(getattr(before, field) for field in fields)])
    if len(removed) * len(added) <= MAX_PAIRS:
        scored = [(_similarity(before, after), before, after) for before in removed for after in added]
        yield from (each[1:] for each in sorted(scored, key=lambda each: -each[0]) if each[0] >= SIMILAR)


def _similarity(one: Definition, other: Definition) -> float:
    old, new = (_WORD.findall(" ".join(each.lines)) for each in (one, other))
    return difflib.SequenceMatcher(None, old, new).ratio()
