"""Runs one command on Linux, and ends every process that it started: `xpu_ci_keeper.py SUPERVISOR_PID COMMAND...`.

As a subreaper it inherits each orphan, however that was detached. It clears up when the command ends, on SIGTERM, and
when the supervisor is gone. It then ends in the same way as the command did.
"""

import ctypes
import os
import resource
import signal
import sys
import time
from collections.abc import Callable

assert sys.platform == "linux"

PR_SET_CHILD_SUBREAPER = 36
WAKERS = {signal.SIGCHLD, signal.SIGTERM}


def main(supervisor: int, command: list[str]) -> None:
    take_charge()
    code = wait_for(start(command), supervisor)
    end_descendants()
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        os.kill(os.getpid(), -code)
    os._exit(code)


def take_charge() -> None:
    """From here on orphans become our children, and a signal is only ever waited for."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def start(command: list[str]) -> int:
    """In a session of its own. `posix_spawn` cannot do that in a Python built for an old C library, as conda's is."""
    if child := os.fork():
        return child
    os.setsid()
    if cores := os.environ.get("XPU_CI_CORES"):
        os.sched_setaffinity(0, map(int, cores.split(",")))
    for each in signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(each, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    os._exit(127)


def wait_for(child: int, supervisor: int) -> int:
    """As long as `supervisor` is our parent."""
    return wait_while(child, lambda: os.getppid() == supervisor)


def wait_while(child: int, wanted: Callable[[], bool]) -> int:
    """The child's exit code; that of SIGTERM where the wait was called off."""
    while wanted():
        woken = signal.sigtimedwait(WAKERS, 0.5)
        if woken and woken.si_signo == signal.SIGTERM:
            break
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1])
    return -signal.SIGTERM


def end_descendants() -> None:
    """Kills children until none is left: the children of each one that dies become ours."""
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for group in groups_of_children():
            try:
                os.killpg(group, signal.SIGKILL)
            except OSError:
                continue
        time.sleep(0.005)


def groups_of_children() -> set[int]:
    """None is ours or a stranger's, since the command got a session of its own."""
    groups = set()
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 - pathlib would double the start-up time
        try:
            with open(f"/proc/{name}/stat", "rb") as stream:  # noqa: PTH123
                _, parent, group = stream.read().rpartition(b")")[2].split()[:3]
        except (OSError, ValueError):
            continue
        if int(parent) == os.getpid():
            groups.add(int(group))
    return groups


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
