"""From what a change reaches to the recorded tests that can see it."""

import functools
import posixpath
from collections.abc import Collection, Iterator

from ci.change.files import kind_of
from ci.model import file_of
from ci.plan.model import Selection
from ci.results.status import SKIPPED
from ci.select.graph import Chain
from ci.select.reach import Reach
from ci.select.registry import family
from ci.state.calls import UNRECORDED, UNSEEN
from ci.state.model import History


def chain_text(operator: str, chain: Chain) -> str:
    """A chain in one line, from the changed file to the operator."""
    return f"{chain[0] if chain else ''}: {' → '.join([*chain[1:], operator])}"


def selection_for(reach: Reach, history: History, root: str | None, tracked: Collection[str]) -> Selection:
    """`reach` in the terms of one suite. `root` is where that lies among the repository's `tracked` files."""
    everything = list(reach.everything)
    if not history.runs:
        everything.append("no run is recorded")
    elif reach.operators and not history.calls.of_test:
        everything.append("no operators are recorded" + f" ({history.calls.problem})" * bool(history.calls.problem))
    files = {posixpath.relpath(path, root): why for path, why in reach.files.items() if root is not None}
    recorded = set(map(file_of, history.tests))
    files = {file: why for file, why in files.items() if file in recorded or not file.startswith("../")}
    for file in sorted(recorded) if reach.helper else ():
        if root is None or posixpath.normpath(posixpath.join(root, file)) not in tracked or kind_of(file) != "test":
            files[file] = f"its imports are not followed, and it may load {reach.helper}"
    return Selection(
        platform=history.platform,
        suite=history.suite,
        everything=tuple(everything),
        operators=reach.operators,
        files=files,
        skip_list=reach.skip_list,
    )


class Chooser:
    """Says why each test is selected, for its own sake."""

    def __init__(self, selection: Selection, history: History) -> None:
        self._selection, self._history = selection, history
        self._reached = functools.cache(history.calls.matching(lambda name: family(name) in selection.operators))

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {test: at for at, test in enumerate(self._history.tests)}

    def chosen(self) -> Iterator[str]:
        """The recorded tests that are selected."""
        return (test for at, test in enumerate(self._history.tests) if self._why(test, at))

    def why(self, test: str) -> str:
        """The reason, or nothing if the test is not selected."""
        return self._why(test, self._places[test]) if test in self._places else "it has no record"

    def operators(self, test: str) -> list[str]:
        """The reached operators that a test calls, the one with the shortest chain first."""
        called = self._reached(self._history.calls.number(self._places[test])) if test in self._places else []
        return sorted(set(map(family, called)), key=lambda name: (len(self._selection.operators[name]), name))

    def _why(self, test: str, at: int) -> str:
        selection, number = self._selection, self._history.calls.number(at)
        if selection.everything:
            return f"everything is selected: {selection.everything[0]}"
        if why := selection.files.get(file_of(test)):
            return f"its file is selected: {why}"
        skipped = self._history.runs[-1].outcomes[at] == SKIPPED
        if skipped and selection.skip_list:
            return f"it was skipped, and the change edits {selection.skip_list}"
        if number == UNSEEN and (selection.operators or selection.files):
            return "it starts other processes, or otherwise calls operators unseen"
        if number == UNRECORDED and selection.operators and not skipped:
            return "its operators are not recorded"
        if self._reached(number):
            operator = self.operators(test)[0]
            return (
                f"it calls {operator}, which the change reaches ({chain_text(operator, selection.operators[operator])})"
            )
        return ""
