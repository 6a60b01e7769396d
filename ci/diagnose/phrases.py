"""How output words what is not itself an error: echoes, warnings, retries, progress and clean-up."""

import re

from ci.diagnose.tracebacks import TYPE

# Before a message on its line: an annotation, or the progress of the test that crashed.
LEAD = re.compile(
    r"^(?:##\[error\]|::error[^:]{0,300}::|(?:\S{1,300}\.py\S{0,300} )?[.sFExX]{0,300}(?=Fatal Python|Windows fatal))"
)
# Commands, source lines, progress, and tests that did not fail.
ECHO = re.compile(
    r"\+{1,4} \S|[$>#] |-- |// |\[command\]|##\[(?:group|warning|debug|notice|command)|\[Pipeline\]|\d{0,6} {0,4}\| "
    r"|\[ *\d+(?:/\d+|%)\] |(?:SKIPPED|XFAIL|XPASS|PASSED|RERUN)\b|\[ +(?:RUN|OK|SKIPPED) +\]|HEAD is now at|File \""
    r"|(?:raise|assert|echo|def|with|except|return|if|print)[ (]|[\w.]{1,80} = "
    r"|(?:\[gw\d+\] )?[^\s:]{1,300}::\S+(?: (?!FAILED|ERROR)\w+)?(?: +\[ *\d+%\])?$"
)
MARKDOWN = re.compile(r"#{1,6} |\| .*\|$")  # a heading or a table's row in a pasted report
LOW_LEVEL = re.compile(
    r"(?i:\bwarn(?:ing)?\b|\bnote:|\bdeprecat)|Warning:|\b(?:INFO|DEBUG|TRACE|Info2?|Trace)\b|^\[?[WI]\d{3,4} "
)
# On the line of an error.
HANDLED = re.compile(
    r"(?i)retrying|will retry|trying again|falling back|will fall back|continuing|ignor(?:ed|ing)\b|\boptional\b"
    r"|skipping|\busing (?:the |a )?\w+ (?:path|implementation|instead)|as expected|\(expected\)|non-?fatal"
    r"|recovered|\bdisabling"
)
# Above a traceback.
UNRAISABLE = ("Exception ignored", "Error in atexit", "Error in sys.excepthook", "--- Logging error")
# On a later line.
WENT_ON = re.compile(
    r"\bPASSED\b|\bXFAIL\b|\.\.\. ok$|^\[ +OK +\]|\. +Passed +\d|test session starts|^=* ?\d+ passed\b|^OK\b"
    r"|^Successfully (?:installed|built)|^HEAD is now at|^-- Configuring done|^Fetched \d|^Status: Downloaded"
    r"|' saved \[|(?i:\b(?:retrying|will retry|trying again|falling back|continuing|succeeded|recovered)|\(ignored\))"
)
LAST_TRY = re.compile(r"total=0\b")
GIVES_UP = re.compile(
    r"(?i)giving up|gave up|(?:fail|abort).{0,60} after \d+ (?:attempts|tries|retries)|attempts failed"
    r"|retries exhausted"
)
# How a script says that a step of its own failed because of the error before it.
FOLLOWS = re.compile(
    r"(?i)download|fetch|install|pull|push|upload|connect|clone|checkout|submodule|unable to|could not|cannot|failed to"
    r"|exit|attempt|retries|giving up|command|process|build|abort|\*\*\*|recoverable|device|gpu|driver|docker|runner"
)
NO_COMMAND = re.compile(r"not found$|is not recognized")  # scripts often go on after this one

COMMAND = re.compile(r"\+{1,4} (?:sudo )?(\S.*)")
AFTERMATH = re.compile(
    r"(?:exit|echo|printf|return|true|false|set|trap|dmesg|tail|cat|grep|ls|df|free|date|cd|popd|local|test|sleep)\b"
    r"|'?\[|\w+=\S*$"
)
CLEAN_UP = re.compile(
    r"(?:rm|rmdir|p?kill|killall|chown|umount|docker (?:rm|rmi|stop|kill|system|logout))\b|\S*clean_?up"
)

TEST_FAILED = re.compile(r"(?:FAILED|ERROR) (?:\[[\d.]+s\] )?[^\s:]{1,500}\.py(?:::.{1,1000}?)? - (.*)")
CAPTURED = re.compile(r"-{3,} Captured ")
BANNER = re.compile(r"_{3,} |={3,} |!{3,} |##\[")

IN_SENTENCE = re.compile(rf"(?<![\w.])(?!Failed)({TYPE}): (\S.*)")
ANNOUNCED = ("ERROR", "Error", "error", "fatal", "FATAL", "what")  # such a sentence is an error of its own
RUN_TOGETHER = re.compile(r" (?=[A-Z_]{4,40}=\w{1,40} [A-Z_]{4,40}=)")  # with the command that a report gives next
