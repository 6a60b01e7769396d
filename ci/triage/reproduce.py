"""The command that runs one test again, quoted for its platform's shell."""

import posixpath
import re
import shlex

from ci.config.models import command_of
from ci.config.schema import Config, Suite
from ci.formats.models import is_model
from ci.model import EXIT
from ci.results.noise import MEAN


def reproduce(config: Config, platform_name: str, suite_name: str, *tests: str) -> str:
    """One line for bash, or for PowerShell on Windows, to be run where `ci` was."""
    tests = tuple(test.removesuffix(EXIT) for test in tests)
    suite = config.suites.get(suite_name, Suite())
    platform = config.platforms.get(platform_name)
    if suite.ctest:
        names = "|".join(re.sub(r"[][.*+?^$()|\\]", r"\\\g<0>", test) for test in tests)
        words = ["ctest", "--test-dir", suite.ctest, "--output-on-failure", "-R", f"^({names})$"]
    elif suite.models:
        only = [f"--only={test.partition('::')[2]}" for test in tests[:1] if "::" in test and not test.endswith(MEAN)]
        words = ["python", *command_of(suite.models, suite.args, platform.device if platform else "cpu"), *only]
    elif tests and is_model(tests[0]):
        return ""  # Only its row is known, and not the command that wrote it.
    elif suite.pyargs:
        words = ["pytest", "--pyargs", *map(_as_module, tests)]
    else:
        words = ["pytest", *("./" * test.startswith(("-", "@")) + test for test in tests)]
    words += [*(() if suite.models else suite.args), *(platform.args if platform and suite.uses_pytest else ())]
    env = suite.variables(platform, platform_name) if platform else suite.env
    folder = posixpath.normpath(suite.root)
    if platform and platform.os == "windows":
        steps = [f"$env:{name}={_powershell(value, always=True)}" for name, value in env.items()]
        steps += [" ".join(map(_powershell, words))]
        return "; ".join([f"cd {_powershell(folder)}"] * (folder != ".") + steps)
    line = " ".join([*(f"{name}={shlex.quote(value)}" for name, value in env.items()), shlex.join(words)])
    if suite.needs_temp_dir(env):
        line = f'TEMP_DIR=$(mktemp -d) && mkdir "$TEMP_DIR/barrier" "$TEMP_DIR/test_dir" && TEMP_DIR=$TEMP_DIR {line}'
    return line if folder == "." else f"cd {shlex.quote(folder)} && {line}"


def _as_module(test: str) -> str:
    file, separator, name = test.partition("::")
    return file.removesuffix(".py").replace("/", ".").lstrip("-@") + separator + name


def _powershell(word: str, *, always: bool = False) -> str:
    """PowerShell takes typographic quotes for plain ones, so those are doubled too."""
    if not always and re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_./:-]*|--?[A-Za-z][A-Za-z-]*", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
