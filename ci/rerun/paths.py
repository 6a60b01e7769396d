"""Points a suite's and a platform's settings from the user's checkouts to the copies that hold another commit."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.config.schema import Platform, Suite
from ci.rerun.guard import Trees


class PathMapper:
    """A copy may itself lie in the checkout that it stands for."""

    def __init__(self, copies: Sequence[Trees]) -> None:
        self._bases = [each.base for each in copies]
        self._places = {str(place): str(each.base) for each in copies for place in (each.work, each.base)}
        longest_first = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.+-])((?:-[\w-]+)?)({longest_first})(?![\w.+-])")

    def text(self, text: str) -> str:
        """A path may stand behind an option such as `-I`, but not behind another path."""
        return self._pattern.sub(lambda found: found[1] + self._places[found[2]], text)

    def suite(self, suite: Suite, root: Path) -> Suite:
        """`root` is the suite's, in the copies."""
        paths, args = tuple(map(self.text, suite.paths)), tuple(map(self.text, suite.args))
        return replace(suite, root=str(root), paths=paths, args=args)

    def lacks_build(self, suite: Suite) -> bool:
        """Whether a moved suite of ctest has no build folder in the copies."""
        build = Path(suite.root, suite.ctest).resolve()
        return bool(suite.ctest) and not (build.is_dir() and any(map(build.is_relative_to, self._bases)))

    def platform(self, platform: Platform, suite: Suite, outer: Trees) -> Platform:
        """It gets every variable that holds such a path. `sys.path` will be moved for `outer`."""
        given = {**os.environ, **suite.env, **platform.env}
        env = {name: moved for name, value in given.items() if (moved := self.text(value)) != value}
        if outer.site:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(outer.site), (given | env).get("PYTHONPATH")]))
        env |= {"XPU_CI_WORK_TREE": str(outer.work), "XPU_CI_BASE_TREE": str(outer.base)}
        return replace(platform, env=platform.env | env, args=tuple(map(self.text, platform.args)))
