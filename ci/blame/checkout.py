"""Checks out and builds one commit of a bisect. Each gets a fresh folder, so that nothing stale can mislead."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci.blame.targets import Span
from ci.change.local import in_repository, repository
from ci.config.schema import Config, Platform, Suite
from ci.execute.leftovers import scratch_folder
from ci.execute.setup import set_up
from ci.git import commands as git
from ci.model import Missing
from ci.rerun.guard import Trees, unbuilt
from ci.rerun.paths import PathMapper
from ci.rerun.surroundings import add_submodules, contents_of, link_surroundings
from ci.rerun.worktree import PARENTS, check_out, unbound_environment

_ONLY_THE_MACHINE = re.compile(r"(^|/)(\.github|runners?)/")


class NoAnswerError(Exception):
    """The search cannot end in a commit that is sure. The message says why."""


class UnbuiltError(Exception):
    """One commit cannot be run. The message says why."""


def repository_of(span: Span, config: Config) -> Path:
    """The user's checkout of the repository that is searched."""
    if span.repository == "own":
        return repository()
    root = Path(config.upstream.root).resolve()
    if not config.upstream.root or not (root / ".git").exists():
        raise NoAnswerError("upstream moved, and `upstream.root` names no git checkout of it to search")
    return root


@dataclass(frozen=True)
class Checkout:
    """Copies of this repository and perhaps of upstream, which lie to each other as the user's do."""

    copies: Sequence[Trees]  # the one that is searched comes last
    config: Config

    @property
    def searched(self) -> Trees:
        return self.copies[-1]

    def python(self) -> str:
        """The one that `rerun.python` names, or nothing."""
        name = self.config.rerun.python
        found = name and (shutil.which(str(self.copies[0].base / name)) or shutil.which(name))
        if found is None:
            raise UnbuiltError(f"its Python `{name}` does not exist")
        return found

    def suite(self, suite: Suite) -> Suite:
        """The suite, with its paths in the copies."""
        mover = PathMapper(self.copies)
        root = Path(self.moved(str(Path(suite.root).resolve())))
        if not root.is_dir():
            raise UnbuiltError(f"it has no folder {suite.root}")
        suite = mover.suite(suite, root)
        if mover.lacks_build(suite):
            raise NoAnswerError(
                f"a checkout has no build folder `{suite.ctest}` of its own; `rerun.setup` must make it"
            )
        return suite

    def platform(self, platform: Platform, suite: Suite) -> Platform:
        """The platform, with the paths of every variable and argument in the copies."""
        outer = self.copies[0] if self.searched.work.is_relative_to(self.copies[0].work) else self.searched
        return PathMapper(self.copies).platform(platform, suite, outer)

    def moved(self, text: str) -> str:
        """`text` with the copies in the place of the user's checkouts."""
        return PathMapper(self.copies).text(text)

    def lacks_name(self, missing: Missing | None) -> bool:
        """Whether an import missed a name in one of the copies' Python files, which no build would change."""
        if missing is None or missing.kind != "name" or not missing.provider.endswith(".py"):
            return False
        return any(Path(missing.provider).resolve().is_relative_to(each.base) for each in self.copies)

    def leak(self, read: Sequence[Path], torch_commit: str, *, upstream_too: bool) -> str:
        """How the tests used another commit than the one to be tested; empty if they did not."""
        if not upstream_too:
            installed = tuple(f"-packages/{name}/" for name in self.config.upstream.packages)
            read = [file for file in read if not any(each in file.as_posix() for each in installed)]
        trees = self.searched
        foreign = [file for file in read if not any(file.is_relative_to(each.base) for each in self.copies)]
        own = [each.work for each in self.copies[:-1] if each.work.is_relative_to(trees.work)]
        foreign = [file for file in foreign if not any(map(file.is_relative_to, own))]
        found = trees.leak_into_base(foreign) or self._installed_instead(foreign)
        return found or (self._other_torch(torch_commit) if upstream_too else "")

    def _other_torch(self, commit: str) -> str:
        """A set-up command that pays no heed to upstream's commit leaves the same build in place at every step."""
        if len(self.copies) == 1 or not self.config.rerun.setup or os.environ.get("XPU_CI_UPSTREAM_COMMIT"):
            return ""
        with contextlib.suppress(git.GitError):
            if git.commit_of(self.searched.work, commit) != git.commit_of(self.searched.base, "HEAD"):
                return f"after the set-up its torch is still built from {commit[:10]}"
        return ""

    def _installed_instead(self, read: Sequence[Path]) -> str:
        """An installed copy may be of any commit, so it need not equal the user's checkout either."""
        trees = self.searched
        changed = {path.removeprefix("src/"): path for path in trees.contents.changed if path.endswith(".py")}
        for file in read:
            _, installed, name = re.sub("/dist-packages/", "/site-packages/", file.as_posix()).rpartition(
                "/site-packages/"
            )
            twin = trees.base / changed.get(name, "")
            if installed and twin.is_file() and twin.read_bytes().splitlines() != file.read_bytes().splitlines():
                return f"its run there read {file}, which is not this commit's {changed[name]}"
        return ""

    def doubt(self) -> str:
        """Why what ran is not wholly this commit, as only a build would bring in the rest; empty if it is."""
        rerun, contents = self.config.rerun, self.searched.contents
        files = {in_repository(file, self.searched.work) for file in self.config.files}
        paths = [path for path in contents.changed if path not in files and not _ONLY_THE_MACHINE.search(path)]
        built = bool(rerun.setup)
        stale = (path for path in paths if unbuilt([path], contents.submodules, built=built, own_python=built))
        path = next(stale, None)
        return f"{path} has changed since, and the checkouts were not built with it; see `rerun.setup`" if path else ""


@contextlib.contextmanager
def built(
    span: Span, commit: str, config: Config, platform: str, minutes: float, logs: Path | None
) -> Iterator[Checkout]:
    """The searched repository at `commit`. In a search of upstream, this repository stands at the bad record."""
    top = repository()
    wanted = {top: commit} if span.repository == "own" else {top: span.other, repository_of(span, config): commit}
    with scratch_folder() as scratch:
        checkout = Checkout(_copies(wanted, scratch.resolve(), config), config)
        if config.rerun.setup:
            _set_up(checkout, commit if span.repository == "upstream" else span.other, platform, minutes, logs)
        own = checkout.copies[0]
        outer = checkout.searched if top.is_relative_to(checkout.searched.work) else own
        link_surroundings(outer.work, outer.base, own.contents.extra if outer is own else ())
        yield checkout


def _copies(wanted: dict[Path, str], scratch: Path, config: Config) -> list[Trees]:
    """Each keeps the names of the folders above it, so that relative paths lead from one copy to the other."""
    heights = [top.parents[min(PARENTS, len(top.parents) - 1)] for top in wanted]
    anchor = Path(os.path.commonpath(heights))
    copies = {}
    for top in sorted(wanted, key=lambda top: len(top.parts)):
        commit, folder = git.commit_of(top, wanted[top]), scratch / top.relative_to(anchor)
        shutil.rmtree(folder, ignore_errors=True)  # the outer repository's submodule, at the commit that it pins
        try:
            check_out(top, commit, folder)
            add_submodules(top, folder)
        except git.GitError as error:
            raise UnbuiltError(f"it could not be checked out: {error.cause}") from error
        shared = filter(
            None, (in_repository(path, top) for path in (*config.rerun.share, config.upstream.root) if path)
        )
        copies[top] = Trees(top, folder, contents_of(top, commit, (), [path for path in shared if path != "."]))
    return [copies[top] for top in wanted]


def _set_up(checkout: Checkout, upstream: str, platform: str, minutes: float, logs: Path | None) -> None:
    config, own = checkout.config, checkout.copies[0]
    env = unbound_environment() | (config.platforms[platform].env if platform in config.platforms else {})
    env |= {"XPU_CI_PLATFORM": platform, "XPU_CI_WORK_TREE": str(own.work), "XPU_CI_UPSTREAM_COMMIT": upstream}
    if checkout.searched is not own:
        env["XPU_CI_UPSTREAM_TREE"] = str(checkout.searched.base)
    if problem := set_up(config.rerun.setup, own.base, env, min(minutes, config.rerun.setup_minutes), logs):
        raise UnbuiltError(f"it did not build: {problem}")
