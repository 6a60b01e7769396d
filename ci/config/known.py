"""The keys of the section `known`, and of `known.yaml`. docs/reference/known-failures.md describes each."""

import re

from ci.formats.document import FilePath, Section

VERSION = 1
FILE_NAME = "known.yaml"
ANY = ("*",)  # what a key that is left out means; one that is there and empty is a mistake


class SkipListSource(Section, frozen=True, kw_only=True):
    """A `skip_dict` file that is used as it is. Its keys are relative to the suite's root."""

    file: FilePath
    suites: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    lists_files: bool = False  # its keys are the files to run


class IssueSource(Section, frozen=True, kw_only=True):
    """The open issues whose `Cases:` blocks excuse failures."""

    labels: dict[str, tuple[str, ...]] = {}  # label -> its platforms; none means all
    repository: str = ""
    categories: dict[str, tuple[str, ...]] = {}  # a line's first field -> its suites, where their names differ

    def __post_init__(self) -> None:
        if self.repository and not re.fullmatch(r"[\w-]+/[\w.-]+", self.repository):
            raise ValueError(f"write the repository as `owner/name`, not `{self.repository}`")


class KnownSources(Section, frozen=True, kw_only=True):
    """Says where known failures and skips come from."""

    file: FilePath = ""  # `known.yaml` beside the configuration, if not given
    skip_lists: tuple[SkipListSource, ...] = ()
    issues: IssueSource = IssueSource()


class KnownEntry(Section, frozen=True, kw_only=True):
    """One entry of `known.yaml`, as it is written."""

    tests: tuple[str, ...] = ()  # ids or globs
    exact: bool = False  # `tests` are plain ids: no wildcards, and none stands for the tests below it
    file: str = ""
    keywords: tuple[str, ...] = ()  # as for `pytest -k`, within `file`
    platforms: tuple[str, ...] = ANY
    suites: tuple[str, ...] = ANY
    signature: tuple[str, ...] = ANY
    versions: dict[str, str] = {}
    skip: bool = False
    reason: str = ""
    issue: tuple[str, ...] = ()
    added: str = ""
    expires: str = ""

    def __post_init__(self) -> None:
        if bool(self.tests) == bool(self.keywords) or bool(self.file) != bool(self.keywords):
            raise ValueError("give either `tests`, or `file` and `keywords`")


class KnownFile(Section, frozen=True, kw_only=True):
    """The whole of `known.yaml`."""

    version: int = VERSION
    entries: tuple[KnownEntry, ...] = ()
