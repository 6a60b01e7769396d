"""A rule that names a root cause, as the shipped pack and a user's `rules` write it."""

import functools
import re
from typing import Any, Literal

import msgspec

from ci.diagnose.pack import read_earlier_pack, read_pack
from ci.formats.document import Section, suggest
from ci.model import Category

MAX_PATTERN = 4000  # characters
GROUP = re.compile(r"\$(\d)")  # in a `signature`: what a group of the pattern matched

# What a kind of line means for the errors around it.
Role = Literal[
    "wrapper",  # passes on another error, and says nothing of its own
    "status",  # an exit status, or a test runner's word for a failure
    "child",  # another process failed, so what that printed may be the reason
    "error-line",  # calls itself an error, and no rule knows it
    "killed",  # a process was killed from outside
    "host-memory",  # may explain a crash
    "follows",  # what the other processes say once one of them has failed
    "build-tool",  # may only follow from a compiler's error
    "download",
    "not-installed",  # a tool or library that the machine lacks
    "taints",  # a device's runtime failed, so the process may be in a bad state
    "job-end",  # the job itself was ended
]


class Rule(Section, frozen=True, kw_only=True):
    """One kind of error message, and what it means."""

    id: str
    pattern: str = ""  # RE2; each line is one alternative
    category: Category | None = None
    unless: str = ""  # the rule does not apply to a line that this matches too
    explanation: str = ""
    advice: str = ""
    examples: tuple[str, ...] = ()
    machine: bool = False
    poisons: bool = False
    lacks: str = ""
    signature: str = ""  # in place of the normalised line
    vague: bool = False  # the line says that something failed, and the reason may be in the output
    explains: tuple[str, ...] = ()  # it matches warnings too, and counts only as the reason behind these vague rules
    enabled: bool = True

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,79}", self.id):
            raise ValueError("an `id` is up to 80 letters, digits, `_`, `.` or `-`")
        if self.enabled or self.pattern:
            self._check_meaning()
            self._check_patterns()
        else:
            self._check_shipped()

    def _check_meaning(self) -> None:
        if not self.pattern.strip():
            raise ValueError("`pattern` is missing")
        if self.category is None:
            raise ValueError("`category` is missing")
        if self.machine and self.category not in ("infra", "import"):
            raise ValueError("`machine` goes with the category `infra` or `import`")
        if self.machine and self.poisons:
            raise ValueError("a rule cannot set both `machine` and `poisons`: code can poison a device")
        if self.lacks and self.category != "unsupported":
            raise ValueError("`lacks` goes with the category `unsupported`")
        if self.lacks != self.lacks.strip().lower():
            raise ValueError("write `lacks` in lower case")

    def _check_patterns(self) -> None:
        pattern = _checked("pattern", self.pattern)
        unless = _checked("unless", self.unless) if self.unless.strip() else None
        if any(int(number) > pattern.groups for number in GROUP.findall(self.signature)):
            raise ValueError(f"`signature` names a group that `pattern` lacks: it has {pattern.groups}")
        for example in self.examples:
            lines = [line.strip().encode() for line in example.splitlines()]
            if not any(pattern.search(line) and not (unless and unless.search(line)) for line in lines):
                raise ValueError(f"the rule `{self.id}` does not match its example `{example[:100].strip()}`")

    def _check_shipped(self) -> None:
        ids = [rule.id for rule in shipped()]
        if self.id not in ids:
            raise ValueError(f"no shipped rule `{self.id}` to disable; {suggest(self.id, ids)}")


def expression(pattern: str) -> bytes:
    """The lines of a rule's `pattern` or `unless` as one regular expression."""
    return "|".join(f"(?:{line})" for line in pattern.splitlines() if line.strip()).encode()


def re2_options(*, groups: bool = True, megabytes: int = 8) -> Any:
    """How rules are compiled: quietly, and so that no match crosses the end of a line."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_nl = True
    options.never_capture = not groups
    options.max_mem = megabytes << 20
    return options


def _checked(key: str, pattern: str) -> Any:
    import re2

    if len(pattern) > MAX_PATTERN:
        raise ValueError(f"`{key}` is longer than the limit of {MAX_PATTERN} characters")
    options = re2_options(megabytes=1)
    try:
        for line in pattern.splitlines():
            re2.compile(line.encode(), options)
        compiled = re2.compile(expression(pattern), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        hint = (
            " (RE2 has no look-around or backreference; see `unless`)" if re.search(r"\(\?<?[=!<]|\\\d", cause) else ""
        )
        raise ValueError(f"`{key}` is not a valid regular expression: {cause}{hint}") from error
    if compiled.search(b""):
        raise ValueError(f"`{key}` matches an empty line")
    return compiled


class Shipped(Rule, frozen=True, kw_only=True):
    """A rule of the pack."""

    roles: frozenset[Role] = frozenset()  # a line has these whichever rule names it

    def __post_init__(self) -> None:
        """The project's tests check these rules, so that a command does not pay for it on each start."""


@functools.cache
def shipped(*, earlier: bool = False) -> tuple[Shipped, ...]:
    """The pack, in the order in which it is tried; with `earlier`, that of release 0.1.0."""
    return msgspec.convert(read_earlier_pack() if earlier else read_pack(), tuple[Shipped, ...], strict=False)
