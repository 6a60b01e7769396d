"""Matches one line against every rule in a single linear pass, and sets aside what the line only quotes."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import re2
from msgspec.structs import replace

from ci.diagnose.rule import GROUP, Role, Rule, Shipped, expression, re2_options, shipped
from ci.errors import InputError

MAX_LINE = 4000  # characters of a line that are read

# An apostrophe inside a word, as in "couldn't", opens no quotation.
_QUOTATION = re2.compile(
    rb"""\B'\[.*?\]'|(?:\B|\bb)'(?:[^'\\]|\\.|'[a-z])*'|"(?:[^"\\]|\\.)*"|`[^`']*[`']|\x{2018}.*?\x{2019}"""
)
_REPR = re.compile(
    rb"(?:Caused by|got|broken by|:) '?\w{1,60}(?:Error|Exception)\(|\(['\"]Connection |with description \""
)
# What leads up to the system's reason, quoted last: a tool's own error, or the place of a failed check in C++.
_GIVES_REASON = re.compile(
    rb"(?!.*\w(?:Error|Exception): ).*\b(?i:error: (?:can't|cannot|could not|unable to|failed to)) .*: $"
    rb"|.*\.(?:cc|cpp|cuh?|hip|h|hpp):\d+:? $"
)
_EXPECTATION = re.compile(
    rb"(?i)\b(?:expect(?:ed|ing|s)?|should|simulat\w+|injected|mock(?:ed)?|fake|xpass)\b[^:.;]{0,60}$"
)


class Hit(NamedTuple):
    """A rule that matched."""

    rule: Rule
    end: int  # about where the match ends in the line
    signature: str  # the rule's own, with its groups filled in
    roles: frozenset[Role] = frozenset()


class Matcher:
    """A user's rules and then the pack's, with the vague ones of each last."""

    def __init__(self, extra: Sequence[Rule], *, earlier: bool = False) -> None:
        self.earlier = earlier  # it reads as release 0.1.0 did
        replaced = {rule.id for rule in extra}
        own = sorted((rule for rule in extra if rule.enabled), key=lambda rule: rule.vague)
        pack = (_remainder(rule) if rule.id in replaced else rule for rule in shipped(earlier=earlier))
        self.rules = own + sorted(filter(None, pack), key=lambda rule: rule.vague)
        self._explaining = [rule for rule in self.rules if rule.explains]
        self._options = re2_options()
        self._compiled = functools.cache(self._compile)
        self._cached = functools.lru_cache(maxsize=4096)(self._match)
        self.changed_lines = 0  # how many lines it was given that the earlier pack may read otherwise
        self._set = re2.Set.SearchSet(re2_options(groups=False, megabytes=32))
        try:
            for rule in self.rules:
                self._set.Add(expression(rule.pattern))
            self._set.Add(expression(_changed_patterns()))
            self._set.Compile()
        except re2.error as error:
            raise InputError("rules", "too large to compile together; shorten their counted repeats") from error

    def match(self, line: str, about_values: bool = False) -> Hit | None:
        """The first rule that applies to `line`.

        A failed assertion or a KeyError is `about_values`: it may hold any text. So a shipped rule takes it out of
        `code` only by matching from its start, where the exception's type stands.
        """
        hit, changed = self._cached(line, about_values)
        self.changed_lines += changed
        return hit

    def _match(self, line: str, about_values: bool) -> tuple[Hit | None, bool]:
        data = line[:MAX_LINE].encode(errors="replace")
        indexes = sorted(self._set.Match(data) or ())
        rules = [self.rules[index] for index in indexes if index < len(self.rules)]
        changed = len(rules) < len(indexes) or bool(rules and _GIVES_REASON.match(data[:-1].rpartition(data[-1:])[0]))
        return self._first(rules, line, data, about_values), changed

    def _first(self, rules: list[Rule], line: str, data: bytes, about_values: bool) -> Hit | None:
        for rule in rules:
            found = None if rule.explains else self._search(rule, data)
            if not found:
                continue
            start = found.start() if rule.category != "code" or rule.vague else 0
            if start and (
                (about_values and isinstance(rule, Shipped)) or _only_mentioned(data, start, about_values, self.earlier)
            ):
                continue
            if isinstance(rule, Shipped):
                return _hit(rule, found)
            usual = _pack_alone().match(line, about_values)
            return _hit(rule, found)._replace(roles=usual.roles if usual else frozenset())
        return None

    def reason_for(self, vague: Rule, lines: Sequence[str]) -> tuple[int, Hit] | None:
        """The last of `lines`, warnings included, that a rule gives as the reason behind `vague`."""
        for rule in self._explaining:
            if vague.id in rule.explains:
                for at in reversed(range(len(lines))):
                    if found := self._search(rule, lines[at][:MAX_LINE].encode(errors="replace")):
                        return at, _hit(rule, found)
        return None

    def _search(self, rule: Rule, data: bytes) -> Any:
        found = self._compiled(rule.pattern).search(data)
        return None if found and rule.unless.strip() and self._compiled(rule.unless).search(data) else found

    def _compile(self, pattern: str) -> Any:
        return re2.compile(expression(pattern), self._options)


def _changed_patterns() -> str:
    """Matches each line that release 0.1.0 may have read otherwise."""

    def meanings(rules: Sequence[Shipped]) -> set[tuple[str, Shipped]]:
        return {(line, replace(rule, pattern="")) for rule in rules for line in rule.pattern.splitlines()}

    changed = meanings(shipped()) ^ meanings(shipped(earlier=True))
    return "\n".join(sorted({line for line, _ in changed}))


@functools.cache
def _pack_alone() -> Matcher:
    return Matcher(())


def _remainder(rule: Shipped) -> Shipped | None:
    """What stays of a rule that is switched off or replaced: its name goes, and so does all that could excuse.

    A vague line stays vague and a compiler's error stays an error. Else a wrapper or a harmless message before it
    would become the cause, and read the same on both sides of a change.
    """
    if not rule.vague and rule.category != "code":
        return None
    category = "code" if rule.category == "infra" else rule.category
    return replace(rule, id="", category=category, explanation="", advice="")


def _hit(rule: Rule, found: Any) -> Hit:
    signature = GROUP.sub(lambda group: (found[int(group[1])] or b"").decode(errors="replace"), rule.signature)
    return Hit(rule, found.end(), signature, rule.roles if isinstance(rule, Shipped) else frozenset())


def _only_mentioned(line: bytes, start: int, about_values: bool, earlier: bool) -> bool:
    """Whether the text at `start` is quoted or expected. The `repr` of a wrapped exception is neither."""
    if _EXPECTATION.search(line, max(0, start - 80), start):
        return True
    for quotation in _QUOTATION.finditer(line):
        if quotation.start() >= start:
            break
        if quotation.end() > start:
            reason = not earlier and quotation.end() == len(line) and _GIVES_REASON.match(line, 0, quotation.start())
            return about_values or not (reason or _REPR.search(line, 0, start))
    return False
