"""Gives the base a build of its own: from its wheels, or with the user's set-up command."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ci.config.schema import Config, Platform
from ci.execute import setting
from ci.execute.child import Children
from ci.execute.devices import ProbeError, Prober, Software
from ci.execute.leftovers import scratch_folder
from ci.execute.setup import set_up
from ci.execute.stop import Stop
from ci.formats.document import read_text
from ci.rerun.cache import BuildError, kept_build
from ci.rerun.surroundings import add_submodules
from ci.rerun.worktree import check_out, place_under, unbound_environment


@dataclass(frozen=True)
class Builder:
    """Builds one commit for one platform. `python` is that of the tests."""

    top: Path
    commit: str
    config: Config
    platform: str
    python: str
    logs: Path
    say: Callable[[str], None]

    @contextlib.contextmanager
    def checkout(self, own_python: str) -> Iterator[Path]:
        """A checkout in which `rerun.setup` has run. It may install into `own_python`, if that is a full path."""

        def make(folder: Path) -> None:
            self.say(f"setting up the base {self.commit[:10]}")
            checkout = place_under(folder, self.top)
            check_out(self.top, self.commit, checkout)
            add_submodules(self.top, checkout)
            self._run(self.config.rerun.setup, checkout, "the base did not build")

        key = self._key(self._software()), self.config.rerun.setup, own_python
        with kept_build(key, make, lambda: _installed_in(own_python), self.say) as folder:
            yield place_under(folder, self.top)

    @contextlib.contextmanager
    def installed(self, folder: Path) -> Iterator[Path]:
        """A folder for PYTHONPATH that holds the wheels of `folder`. pip refuses one that is for another Python."""
        software, wheels = self._software(), sorted(folder.absolute().glob("*.whl"))
        if not wheels:
            raise BuildError(f"{folder} holds no wheel")
        commit, upstream = (_stated(folder / name) for name in ("commit.txt", "upstream.txt"))
        if commit != self.commit:
            raise BuildError(f"the wheels in {folder} are of {commit[:10] or 'no commit'} by its commit.txt")
        if upstream and self._upstream(software) not in ("", upstream):
            wanted = self._upstream(software)[:10]
            raise BuildError(f"the wheels in {folder} were built with upstream {upstream[:10]}, not {wanted}")

        def make(site: Path) -> None:
            self.say(f"installing the wheels of the base {self.commit[:10]}")
            pip = [self.python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-index"]
            command = [*pip, "--no-deps", "--no-compile", "--target", str(site), *map(str, wheels)]
            self._run(command, site, "the base's wheels could not be installed")

        with kept_build((self._key(software), list(map(_digest, wheels))), make, str, self.say) as site:
            yield site

    def _settings(self) -> Platform:
        return self.config.platforms.get(self.platform) or Platform(runs_on=(self.platform,))

    def _run(self, command: str | list[str], folder: Path, failed: str) -> None:
        env = unbound_environment() | self._settings().env
        env |= {"XPU_CI_PLATFORM": self.platform, "XPU_CI_WORK_TREE": str(self.top)}
        if problem := set_up(command, folder, env, self.config.rerun.setup_minutes, self.logs):
            raise BuildError(f"{failed}: {problem}")

    def _software(self) -> Software:
        env = setting.variables(self._settings(), self.platform)
        with scratch_folder() as scratch:
            try:
                return Prober(self._settings(), self.python, self.top, env, Children(scratch), Stop()).software()
            except ProbeError as error:
                raise BuildError(f"the tests' Python does not run: {error}") from error

    def _upstream(self, software: Software) -> str:
        return setting.upstream_commit(self.config.upstream.root) or software.upstream

    def _key(self, software: Software) -> object:
        """All that a build depends on. A package whose version names a commit is taken to be the change's own."""
        packages = {name: version for name, version in software.packages.items() if "+g" not in version}
        tools = self.python, software.python, software.upstream, packages
        return str(self.top), self.commit, self.platform, self._settings().env, self._upstream(software), tools


def _stated(file: Path) -> str:
    return read_text(file).strip().lower() if file.is_file() else ""


def _digest(wheel: Path) -> tuple[str, str]:
    digest = hashlib.sha256()
    with wheel.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return wheel.name, digest.hexdigest()


def packages_of(python: str) -> list[Path]:
    """The folders in which a Python's own packages are installed."""
    homes = Path(python).parents[:2] if Path(python).is_absolute() else ()
    places = ("lib/python*/site-packages", "Lib/site-packages")
    return sorted({each.resolve() for home in homes for place in places for each in home.glob(place)})


def _installed_in(python: str) -> str:
    """Changes when another commit is installed into a Python that lies outside the checkout."""
    entries = (entry for folder in packages_of(python) for entry in sorted(folder.iterdir()))
    return repr([(entry.name, entry.lstat().st_mtime_ns) for entry in entries if not _is_package(entry)])


def _is_package(entry: Path) -> bool:
    """Its folder's time moves whenever Python writes bytecode."""
    return entry.is_dir() and not entry.name.endswith("-info")
