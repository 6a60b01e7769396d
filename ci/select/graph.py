"""Follows the users of C++ definitions up to the operators that they implement.

It goes by names, so overloads count as one, and it errs towards too many users.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from ci.select.definitions import Definition
from ci.select.registry import KERNELS_CLASS, Registry

_HEADER = re.compile(r"\.(h|hh|hpp|hxx|inl|inc|ipp|tpp|cuh|def)$", re.I)
_UNCALLED = "has no caller here and is no known kernel, so upstream may call it"

Chain = tuple[str, ...]


class Reached(NamedTuple):
    """What some definitions reach."""

    operators: dict[str, Chain]  # each with the shortest chain of definitions that leads to it
    untraced: list[tuple[Chain, str]]  # the chains that cannot be followed further, and why


class Graph:
    """The definitions of a repository, and who uses each."""

    def __init__(
        self,
        definitions: Iterable[Definition],
        closure: Callable[[str], Collection[str]],
        registry: Registry,
        removed: Collection[Definition] = (),
    ) -> None:
        """`closure` gives a file and all that it includes. The `removed` definitions need no caller, and are none."""
        self.removed = frozenset(removed)
        self._registry = registry
        self._by_file: dict[str, list[Definition]] = defaultdict(list)
        self._by_name: dict[str, list[Definition]] = defaultdict(list)
        self._users: dict[str, list[tuple[str, Definition]]] = defaultdict(list)
        self._passes_on: dict[str, set[str]] = defaultdict(set)  # the namespaces whose names a namespace offers too
        self._namespaces: set[str] = set()
        for each in definitions:
            self._namespaces.update(filter(None, each.namespace))
            self._by_file[each.file].append(each)
            for name in each.names:
                self._by_name[name].append(each)
            for qualifier, name in each.uses if each.kind != "prototype" else ():
                self._users[name].append((qualifier, each))
            if each.kind == "setting" and (
                named := re.fullmatch(r"(?:using )?namespace (?:(\w+) = )?.*?(\w+) ;", each.label)
            ):
                self._passes_on[named[1] or "".join(each.namespace[-1:])].add(named[2])
        self._units: dict[str, set[str]] = defaultdict(set)  # for each file, the compiled files that include it
        for unit in self._by_file:
            for path in closure(unit) if not _HEADER.search(unit) else ():
                self._units[path].add(unit)
        for header in [path for path in self._by_file if path not in self._units]:  # Upstream compiles these.
            for path in closure(header):
                self._units[path].add(header)
        self._pasting = [
            (pattern, macro)
            for pattern, users in self._users.items()
            for _, macro in users
            if "*" in pattern
            and pattern.strip("*")
            and any(user.kind != "macro" for _, user in self._users.get(macro.label, ()))
        ]
        self._around: dict[tuple[str, bool], Reached] = {}

    def reach_around(self, path: str, includers: bool) -> Reached:
        """What all the definitions of a file reach; with `includers`, also those of the files that include it."""
        if (path, includers) not in self._around:
            files = sorted({path, *(self._units.get(path, ()) if includers else ())})
            roots = [each for file in files for each in self._by_file.get(file, ())]
            self._around[path, includers] = self.reach(roots)
        return self._around[path, includers]

    def reach(self, roots: Iterable[Definition]) -> Reached:
        """What `roots` reach."""
        reach = Reached({}, [])
        # With each goes the compiled file that the chain is confined to, if it started at something local to one.
        waiting: list[tuple[Definition, str, Chain]] = [(root, "", (root.label,)) for root in roots]
        entrances: list[Chain] = []
        seen = {(root, "") for root, _, _ in waiting}
        for each, unit, chain in waiting:
            operators = self._registry.operators(each)
            exported = self._is_exported(each)
            unit = "" if exported else unit if _HEADER.search(each.file) else each.file
            users = list(self._users_of(each, unit, exported))
            for operator in sorted(operators - reach.operators.keys()):
                reach.operators[operator] = chain
                users += self._direct_callers(operator)
            if each.kind == "stub":
                users += self._helpers_callers(each.label, operators)
            if exported and each not in self.removed:
                entrances.append(chain)
            callers = [
                user
                for user in users
                if user not in self.removed and (user.label, user.namespace) != (each.label, each.namespace)
            ]
            if why := self._dead_end(each, bool(operators), exported and not callers and each not in self.removed):
                reach.untraced.append((chain, why))
            for user in users:
                confined = unit if unit in self._units[user.file] else ""
                if not {(user, ""), (user, confined)} & seen:
                    seen.add((user, confined))
                    waiting.append((user, confined, chain if user.label == chain[-1] else (*chain, user.label)))
        if entrances and not any(reach):  # They only call each other.
            reach.untraced.append((entrances[0], _UNCALLED))
        return reach

    def _dead_end(self, each: Definition, registered: bool, uncalled: bool) -> str:
        """Why code outside the repository may run a definition in ways that cannot be followed."""
        if each.kind == "unknown":
            return "cannot be followed"
        if registered:
            return ""
        if each.kind in ("stub", "structured"):
            return "is registered for no known operator"
        if each.kind == "other" and "override" in each.content and not self._named_in_head(each):
            return "overrides methods that upstream calls"
        return _UNCALLED if uncalled else ""

    def _is_exported(self, each: Definition) -> bool:
        """Whether other compiled files can use a definition without including its file."""
        if each.kind in ("stub", "structured"):
            return True
        if each.local or _HEADER.search(each.file) or each.kind not in ("function", "other"):
            return False
        others = (
            other for name in self._names(each) for other in self._by_name.get(name, ()) if other.file != each.file
        )
        if any(other.kind == "prototype" or _HEADER.search(other.file) for other in others):
            return True
        return each.kind == "function" and not each.scope and not {"template", "inline", "constexpr"} & set(_head(each))

    def _users_of(self, each: Definition, unit: str, exported: bool) -> Iterator[Definition]:
        units = {unit} if unit else self._units[each.file]
        home = next((name for name in reversed(each.namespace) if name), "")
        for name in self._names(each):
            found = [("", macro) for pattern, macro in self._pasting if fnmatchcase(name, pattern)]
            for qualifier, user in [*self._users.get(name, ()), *found]:
                is_variable = not qualifier and name in user.variables
                if user is each or (each.kind == "function" and name != each.scope and is_variable):
                    continue
                if qualifier and each.kind != "macro" and not self._offers(qualifier, {home, each.scope, *each.names}):
                    continue
                if not units.isdisjoint(self._units[user.file]) or (exported and not self._is_hidden(name, user)):
                    yield user
        if "operator" in each.names or (each.kind == "other" and "override" in each.content):
            yield from self._named_in_head(each)  # It is called unnamed, through an operand or a base class.

    def _names(self, each: Definition) -> list[str]:
        """The names by which a definition is used. A method of one of the repository's classes is used through that."""
        is_method = any(other.kind == "other" for other in self._by_name.get(each.scope, ()))
        if each.scope.endswith(KERNELS_CLASS) or (each.scope in self._namespaces and not is_method):
            return [name for name in each.names if name != "operator"]  # No object stands between it and its callers.
        return [name for name in (each.scope, *(() if is_method else each.names)) if name and name != "operator"]

    def _named_in_head(self, each: Definition) -> list[Definition]:
        names = [name for name in _head(each) if name not in each.names]
        return [kind for name in names for kind in self._by_name.get(name, ()) if kind.kind == "other"]

    def _is_hidden(self, name: str, user: Definition) -> bool:
        """Whether the user's own file has a type or variable of this name, which is then the one that it means."""
        return any(
            other.file == user.file and other.kind == "other" and not self._is_exported(other)
            for other in self._by_name.get(name, ())
        )

    def _offers(self, qualifier: str, homes: set[str]) -> bool:
        found = [qualifier.rpartition("::")[2]]
        for name in found:
            found += [each for each in self._passes_on.get(name, ()) if each not in found]
        return not homes.isdisjoint(found)

    def _direct_callers(self, operator: str) -> list[Definition]:
        """What calls an operator past the dispatcher, as `at::xpu::add` does, and so unseen by the recorder."""
        name = operator.partition("::")[2]
        return [
            user
            for suffix in ("", "_", "_out", "_outf")
            for qualifier, user in self._users.get(name + suffix, ())
            if qualifier.removeprefix("at::") in ("native", *self._registry.backends)
        ]

    def _helpers_callers(self, stub: str, operators: set[str]) -> list[Definition]:
        """What calls the function of upstream that a stub is named after, where that is no operator."""
        name = stub.removesuffix("_stub")
        if any(operator.endswith(name) for operator in operators):
            return []
        uses = [*self._users.get(name, ()), *self._users.get(f"{name}_", ())]
        return [user for _, user in uses if name not in user.variables]


def _head(each: Definition) -> tuple[str, ...]:
    return each.content[: each.content.index("{")] if "{" in each.content else each.content
