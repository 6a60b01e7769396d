"""Runs several jobs at once on this machine, each as a `ci run` of its own."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ci.errors import Exit, InputError

# Not `-m ci`, which would import a package of that name from the user's working directory.
_COMMAND = (
    sys.executable,
    "-c",
    "import sys; sys.path = [*filter(None, sys.path)]; from ci.cli import main; main()",
    "run",
)


def run_jobs(
    plan: Path,
    jobs: Sequence[str],
    out: Path,
    arguments: Sequence[str],
    parallel: int,
    done: Callable[[str], None],
    env: Mapping[str, str] | None = None,
) -> None:
    """Leaves each job's results in a folder of `out` that is named after it. Bad input to one job stops them all."""
    children: list[subprocess.Popen[bytes]] = []
    stopping = False

    def run(job: str) -> None:
        if stopping:
            return
        command = [*_COMMAND, f"--plan={plan}", f"--job={job}", f"--out={out / job}", *arguments]
        with subprocess.Popen(
            [*command, "--no-progress"], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env
        ) as child:
            children.append(child)
            said = child.communicate()[1].decode(errors="replace")
        if stopping:
            return
        if child.returncode == Exit.BAD_INPUT:
            where, _, cause = said.strip().rpartition("\n")[2].removeprefix("error: ").partition(": ")
            raise InputError(where, cause)
        sys.stderr.write(said)
        done(job)

    with ThreadPoolExecutor(parallel) as pool:
        try:
            list(pool.map(run, jobs))
        finally:
            stopping = True
            for child in children:
                child.terminate()
