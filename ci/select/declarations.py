"""Asks tree-sitter what one C++ declaration declares."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from ci.select.preprocess import closing

MAX_HEAD_TOKENS = 10_000

Kind = Literal["function", "prototype", "other"]

# By its looks, one of upstream's macros for an attribute, such as `C10_HOST_DEVICE` or `__global__`.
_ATTRIBUTE = re.compile(r"[A-Z][A-Z0-9_]{2,}|__\w+__|__(declspec|forceinline|restrict)")
_NEED_OPERAND = ("decltype", "alignas", "requires", "&&", "||", "static_assert")
_TYPES = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_NAMES = ("identifier", "type_identifier", "field_identifier", "namespace_identifier", "operator_name")


class Declared(NamedTuple):
    """What a declaration brings into being. A member that is defined outside its class has the class as its `scope`."""

    kind: Kind
    names: tuple[str, ...]
    scope: str = ""


def declared(tokens: Sequence[str]) -> Declared | None:
    """What the tokens of one declaration declare, or None if they do not parse.

    Bodies are left out first. They are mostly calls of upstream's macros, which no parser reads unexpanded.
    """
    head = _head(tokens)
    if len(head) > MAX_HEAD_TOKENS:
        return None
    for words in head, list(_without_attributes(head)):
        # With its needless semicolon, `void f() {};` would read as a variable.
        if words[-2:] == ["}", ";"] and (found := _parse(" ".join(words[:-1]))) and found.kind == "function":
            return found
        if found := _parse(" ".join(words)):
            return found
    return None


def _head(tokens: Sequence[str]) -> list[str]:
    """The declaration with its brackets emptied, and `x` for each initial value."""
    head = [""]
    index, in_value = 0, False
    while index < len(tokens) and len(head) <= MAX_HEAD_TOKENS + 1:
        token, start, before = tokens[index], index, head[-1]
        follows = tokens[index + 1] if index + 1 < len(tokens) else ""
        kept = [] if token[0] == "#" else [token]
        if token in ("(", "{", "[") and not (token == "{" and "enum" in head[:4]):
            if token != "(" or follows not in ("*", "&") or in_value:  # Those hold a name: `void (*name)()`.
                index = closing(tokens, index)
                kept = [] if follows == token == "[" else [token, *["x"] * (before in _NEED_OPERAND), tokens[index]]
        elif token == "<" and before != "operator" and (index := _closing_angle(tokens, index)) > start:
            kept = ["<", ">"]
        in_value = in_value and token not in (",", ";", "}")
        head += [] if in_value else kept
        if token == "=" and not in_value and before != "operator" and follows not in ("default", "delete"):
            in_value = True
            head.append("x")
        index += 1
    return head[1:]


def _closing_angle(tokens: Sequence[str], index: int) -> int:
    depth, start = 0, index
    while index < min(len(tokens), start + MAX_HEAD_TOKENS):
        if tokens[index] in ("(", "{"):
            index = closing(tokens, index)
        depth += (tokens[index] == "<") - (tokens[index] == ">")
        if not depth:
            return index
        index += 1
    return start


def _without_attributes(head: list[str]) -> Iterator[str]:
    index = 0
    while index < len(head):
        after = index + 3 if head[index + 1 : index + 3] == ["(", ")"] else index + 1
        follows = head[after] if after < len(head) else ""
        if _ATTRIBUTE.fullmatch(head[index]) and (follows.isidentifier() or follows == "::" or head[index - 1] == ")"):
            index = after
        else:
            yield head[index]
            index += 1


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cpp.language()))


def _parse(text: str) -> Declared | None:
    if re.match(r"(extern )?template (?!<)", text):  # An explicit instantiation, which the grammar knows only in part.
        found = _parse(text.partition("template ")[2])
        return found and found._replace(kind="other")
    root = _parser().parse(text.encode()).root_node
    if root.has_error or root.named_child_count != 1:
        return None
    node = root.named_children[0]
    while node.type in ("template_declaration", "linkage_specification"):
        node = node.named_children[-1]
    if node.type == "static_assert_declaration":
        return Declared("prototype", ())
    if node.type in ("alias_declaration", "concept_definition", "using_declaration"):
        return Declared("other", _path(node.child_by_field_name("name") or node.named_children[-1])[-1:])
    declarators = node.children_by_field_name("declarator")
    kind = node if node.type in _TYPES else node.child_by_field_name("type")
    names: list[str] = []
    if kind and kind.type in _TYPES:
        if (body := kind.child_by_field_name("body")) and declarators and node.type == "function_definition":
            return None
        if not body and node.type == "function_definition":  # `struct SOME_API Name {}` reads as a function.
            return None
        names += _path(kind.child_by_field_name("name"))[-1:] if body or not declarators else ()
        names += [_path(each.child_by_field_name("name"))[-1] for each in (body.named_children if body else ())]
    paths = [path for each in declarators if (path := _path(each))]
    names += [path[-1] for path in paths]
    if not names:
        return None
    scope = paths[0][-2] if paths and len(paths[0]) > 1 else ""
    if node.type == "function_definition":
        return Declared("function", tuple(names), scope)
    called = node.type == "declaration" and bool(declarators) and all(map(_is_function, declarators))
    return Declared("prototype" if called else "other", tuple(names), scope)


def _is_function(node: Node) -> bool:
    while node.type in ("pointer_declarator", "reference_declarator"):
        node = node.named_children[-1]
    return node.type == "function_declarator" and node.named_children[0].type != "parenthesized_declarator"


def _path(node: Node | None) -> tuple[str, ...]:
    """The name in a declarator, after the classes and namespaces that qualify it."""
    if node is None:
        return ()
    if node.type in _NAMES:
        return ("operator" if node.type == "operator_name" else (node.text or b"").decode(),)
    if node.type == "operator_cast":
        return ("operator",)
    if node.type == "qualified_identifier":
        return _path(node.child_by_field_name("scope")) + _path(node.child_by_field_name("name"))
    inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
    return _path(inner or next(iter(node.named_children), None))
