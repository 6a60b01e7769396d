"""Cuts a preprocessed C++ file into its definitions, each with the names that it defines, uses and registers."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from ci.select.declarations import declared
from ci.select.preprocess import ASIDE, DEPTH, LIBRARY, STRUCTURED, STUB, Macro, Source, SourceError, arguments, closing

Kind = Literal[
    "function",
    "other",  # a type, a variable, an alias or an instantiation
    "prototype",
    "macro",
    "stub",  # `REGISTER_*_DISPATCH`: it defines the stub
    "structured",  # `TORCH_IMPL_FUNC` and its like
    "library",  # a part of `TORCH_LIBRARY*` that registers `operators`
    "setting",  # what holds for the rest of the file, such as `using namespace` or a pragma
    "unknown",  # `label` says why it cannot be followed
]
Use = tuple[str, str]  # the last two namespaces or classes that are written before a name, and the name

_MACRO = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)*|_Pragma|__pragma")
_OPERATOR = re.compile(r'"(?:(\w+)::)?([A-Za-z_]\w*)(?:\.\w+)?(?:\(.*)?"')
_KEYWORDS = frozenset({"return", "else", "case", "throw", "new", "delete", "do", "co_return", "and", "or", "not"})


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Definition:
    """One thing at the top level of a file. A class is one, with all of its members."""

    file: str
    kind: Kind
    label: str
    content: tuple[str, ...]  # the same in two revisions just if the definition is
    namespace: tuple[str, ...] = ()  # an unnamed one is ""
    names: tuple[str, ...] = ()
    uses: frozenset[Use] = frozenset()
    variables: frozenset[str] = frozenset()  # names that it declares or qualifies with, and never calls unqualified
    scope: str = ""  # the class or namespace before the name, as in `void Scope::name() {}`
    operators: tuple[str, ...] = ()
    local: bool = False  # it has internal linkage


def definitions(path: str, source: Source) -> list[Definition]:
    """All that the file holds. One that cannot be read is a single definition, of the kind `unknown`."""
    try:
        if source.error:
            raise SourceError(source.error)
        found = [each for item in _items(source.tokens) for each in _define(path, *item)]
    except SourceError as error:
        return [_definition(path, "unknown", f"the file, which does not parse ({error})", source.tokens)]
    found += [_of_macro(path, macro) for macro in source.macros]
    return found + [Definition(file=path, kind="setting", label=each, content=(each,)) for each in source.directives]


def _items(tokens: list[str]) -> Iterator[tuple[list[str], tuple[str, ...], tuple[str, ...]]]:
    """Each declaration's tokens, its namespace, and the conditions under which it is compiled."""
    scopes: list[list[str]] = []
    conditions: list[str] = []
    index = 0
    while index < len(tokens):
        token, end = tokens[index], index + 1
        namespace, within = tuple(name for scope in scopes for name in scope), tuple(conditions)
        if token == "}":
            if not scopes:
                raise SourceError("a `}` closes nothing")
            scopes.pop()
        elif token == "extern" and tokens[index + 2 : index + 3] == ["{"]:
            scopes.append([])
            end = index + 3
        elif (
            "namespace" in tokens[index : end + (token == "inline")]
            and tokens[(stop := _end(tokens, index, "{;")) - 1] == "{"
        ):
            names = [each for each in tokens[index:stop] if each.isidentifier() and each != "namespace"]
            if token == "inline" and (outer := [name for name in namespace if name]):
                yield ["namespace", names[-1], "=", outer[-1], ";"], namespace, within  # Either name finds its members.
                names = outer[-1:]
            scopes.append(names or [""])
            end = stop
        elif token.startswith("#pragma"):
            yield [token], namespace, within
        elif token != ";" and token[0] != "#":
            end = _end_of_item(tokens, index)
            yield tokens[index:end], namespace, within
        for each in tokens[index:end]:
            if each.startswith("#if"):
                conditions.append(each)
            elif each.startswith("#el"):
                conditions[-1] += each
            elif each.startswith("#endif"):
                conditions.pop()
        index = end
    if scopes:
        raise SourceError("a namespace is never closed")


def _end(tokens: list[str], index: int, ends: str) -> int:
    """The index after the next token that is one of `ends`."""
    return next((n + 1 for n in range(index, len(tokens)) if tokens[n] in tuple(ends)), len(tokens))


def _end_of_item(tokens: list[str], start: int) -> int:
    """The index after the declaration, function or call of a macro that begins at `start`."""

    def at(index: int) -> str:
        return tokens[index] if index < len(tokens) else ""

    index = start
    if _MACRO.fullmatch(tokens[start]):
        if at(start + 1) == "(" and not STRUCTURED.fullmatch(tokens[start]):
            end = closing(tokens, start + 1) + 1
            if not _is_attribute(tokens[start:end], at(end)):
                return closing(tokens, end) + 1 if at(end) == "{" else end
        elif at(start + 1) in ("", "}", "namespace", "template") or at(start + 1).startswith("#"):
            return start + 1
    is_function = assigns = False
    while index < len(tokens):
        token = tokens[index]
        if token == ";":
            return index + 1
        if DEPTH.get(token, 0) < 0:
            break
        if token in DEPTH:
            index = closing(tokens, index)
            if token == "{" and is_function and not assigns and at(index + 1) not in (",", "{", ";", ">"):
                return index + 1
            is_function |= token == "("
        assigns = (token == "=" and at(index + 1) in ("[", "{")) or (assigns and token != ">")
        index += 1
    raise SourceError(f"the declaration `{' '.join(tokens[start : start + 8])}` has no end")


def _is_attribute(call: list[str], follows: str) -> bool:
    """Whether a call of an unknown macro is a part of the function that follows, as launch bounds are."""
    return follows.isidentifier() and bool(re.search("ATTR|BOUNDS|PROPERTY|DEPRECATED|ALIGN", call[0]))


def _define(
    path: str, tokens: list[str], namespace: tuple[str, ...], conditions: tuple[str, ...]
) -> Iterator[Definition]:
    """What one declaration defines: as a rule one thing, and one more for each operator that it registers."""
    first, context = tokens[0], (*namespace, *conditions)
    given = arguments(tokens, 1)[0] if _MACRO.fullmatch(first) and tokens[1:2] == ["("] else []
    subject = "".join(given[0]).rpartition("::")[2] if given else ""
    library = LIBRARY.fullmatch(first) and subject
    tokens, parts = _registrations(tokens, subject if library else "")
    for operator, part in parts:
        kept = (*context, *tokens[:6]) if library else context
        yield _definition(path, "library", "its registration", part, kept, operators=(operator,))
    operators = tuple(operator for operator, _ in parts)

    def define(kind: Kind, label: str, **fields: object) -> Definition:
        return _definition(
            path, kind, label, tokens, context, **{"namespace": namespace, "operators": operators, **fields}
        )

    if library and operators and subject != "_":
        yield define("library", first)
    elif library:
        yield define("unknown", f"{first}({subject}), which may register any operator")
    elif subject and first in ("DEFINE_DISPATCH", "DECLARE_DISPATCH"):
        yield define("prototype", first, names=("".join(given[-1]),))
    elif subject and STUB.fullmatch(first):
        yield define("stub", subject, names=(subject,))
    elif subject and STRUCTURED.fullmatch(first):
        yield define("structured", subject, names=(f"structured_{subject}",))
    elif (
        "namespace" in tokens[:2]
        or (first[0] in "#_" and "pragma" in first.lower())
        or (given and not any(t.isidentifier() for t in tokens[1:]))
    ):
        yield define("setting", " ".join(tokens)[:80], uses=frozenset())
    elif (not given or _is_attribute(tokens, "name")) and (found := declared(tokens)):
        head = tokens[: _end(tokens, 0, "{")]
        local = "" in namespace or "static" in head
        label = "::".join(filter(None, [found.scope, *found.names[:1]])) or first
        yield define(found.kind, label, names=found.names, scope=found.scope, local=local)
    elif _MACRO.fullmatch(first) and (given or len(tokens) == 1):
        yield define("unknown", f"the macro {first}, which is not known")
    else:
        yield define("unknown", f"`{' '.join(tokens[:12])}`, which does not parse")


def _registrations(tokens: list[str], library: str) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """Takes each `m.impl("name", ...)` out of the tokens, and in a library's block each name in a list."""
    if not library and "impl" not in tokens:
        return tokens, []
    rest: list[str] = []
    parts: list[tuple[str, list[str]]] = []
    index = 0
    while index < len(tokens):
        end, token = index + 1, tokens[index]
        part: list[str] = []
        if token in ("impl", "def") and rest[-1:] == ["."] and tokens[end : end + 1] == ["("]:
            given, end = arguments(tokens, end)
            part, text = tokens[index:end], "".join(each for each in given[0] if each[0] == '"').replace('""', "")
        elif library and token[0] == '"' and rest[-1:] == ["{"] and tokens[end] in (",", "}"):
            part, text, end = [token], token, end + (tokens[end] == ",")
        if part and (named := _OPERATOR.fullmatch(text)) and (named[1] or library):
            parts.append((f"{named[1] or library}::{named[2]}", part))
            if len(part) > 1:
                del rest[-2:]
                end += tokens[end : end + 1] == [";"]
            index = end
        else:
            rest.append(token)
            index += 1
    return rest, parts


def _of_macro(path: str, macro: Macro) -> Definition:
    """A macro counts where its name is left unexpanded, as when it is handed to one of upstream's.

    A name that it pastes is then a use with `*` for each parameter.
    """
    words = ["*" if token in (macro.parameters or ()) else token for token in macro.body]
    pasted = [each.replace(" ## ", "") for each in re.findall(r"(?<!\S)[\w*]+(?: ## [\w*]+)+", " ".join(words))]
    uses = _uses(words)[0] | {("", name) for name in pasted}
    context = (macro.name, repr(macro.parameters))
    return _definition(path, "macro", macro.name, macro.body, context, names=(macro.name,), uses=uses)


def _definition(
    path: str, kind: Kind, label: str, tokens: Sequence[str], context: Sequence[str] = (), **fields: object
) -> Definition:
    uses, variables = _uses(tokens)
    values = {"content": (*context, *tokens), "uses": uses, "variables": variables, **fields}
    return Definition(file=path, kind=kind, label=label, **values)  # type: ignore[arg-type]


def _uses(tokens: Sequence[str]) -> tuple[frozenset[Use], frozenset[str]]:
    """The names in the tokens, and those of them that are local variables. A member counts through its class."""
    uses: set[Use] = set()
    typed, called = set(), set()
    padded = ["", "", *(token.removeprefix(ASIDE) for token in tokens), ""]
    for index in range(2, len(padded) - 1):
        earlier, before, token, after = padded[index - 2 : index + 2]
        if (
            not token.isidentifier()
            or token in _KEYWORDS
            or before == "."
            or (earlier, before) == (">", "::")
            or (before == "->" and earlier != ")")
        ):
            continue
        start = index
        while padded[start - 1] == "::" and padded[start - 2].isidentifier() and padded[start - 2] not in _KEYWORDS:
            start -= 2
            if index - start == 4:
                break
        uses.add(("::".join(padded[start:index:2]), token))
        if after == "::":
            typed.add(token)
        elif start < index:
            continue
        elif after in ("(", "<") or before == "::":
            called.add(token)
        elif (kind := earlier if before in ("&", "*") else before) == ">" or (
            kind.isidentifier() and kind not in _KEYWORDS
        ):
            typed.add(token)
    return frozenset(uses), frozenset(typed - called)
