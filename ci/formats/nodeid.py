"""Rebuilds pytest node ids from the dotted names that JUnit reports and unittest give."""

import functools
import re

_TEST_MODULE = re.compile(r"(?:^|\.)(?:test_[^.]*(?:\.|$)|[^.]*_test\.[A-Z])")
_PARENTS = re.compile(r"(?:\.\.\.)*")
_SEPARATOR = re.compile(r"(?<=[^.])\.(?!\d+(?:\.|$))")  # the dots of `.cache` and of `python3.10` are part of a name


def looks_like_python(classname: str) -> bool:
    """Whether a dotted name holds a module that is named as Python tests are."""
    return _TEST_MODULE.search(classname) is not None


@functools.lru_cache(maxsize=256)
def scope_of(classname: str, file: str = "") -> str:
    """`dir/test_a.py::TestA` for `dir.test_a.TestA`.

    `file` is where the test is defined, which for an imported test is not the file that was collected. So it counts
    only where it agrees with the dotted name, or where that name has no module.
    """
    file = file.replace("\\", "/")
    dotted = file.removesuffix(".py").replace("/", ".")
    if file and (classname == dotted or classname.startswith(dotted + ".")):
        return file + classname[len(dotted) :].replace(".", "::")
    parts = classname.split(".")
    end = len(parts)
    while end and parts[end - 1].lstrip("_")[:1].isupper():
        end -= 1
    module = ".".join(parts[:end])
    if module in ("", "__main__"):
        if file.endswith(".py"):
            return "::".join([file, *parts[end:]])
        if end or len(parts) == 1:
            return "::".join(parts[end:]) or module
        module, end = parts[0], 1
    return "::".join([path_of(module) + ".py", *parts[end:]])


def path_of(dotted: str) -> str:
    """`../dir/test_a` for `...dir.test_a`."""
    rest = _PARENTS.sub("", dotted, count=1)
    return "../" * ((len(dotted) - len(rest)) // 3) + _SEPARATOR.sub("/", rest)


def with_slashes(test: str) -> str:
    """A node id whose file has forward slashes. Backslashes in parameters stay."""
    file, separator, rest = test.partition("::")
    return file.replace("\\", "/") + separator + rest


def from_any_folder(test: str) -> str:
    """What is left of an id without its folders.

    pytest's terminal gives most ids relative to the working folder, and a few, like its reports, to the rootdir.
    """
    file, separator, rest = test.partition("::")
    return file.rpartition("/")[2] + separator + rest
