"""Names the build of a kernel after its source, so that an edit never meets a stale build."""

import subprocess


def build_key(source):
    """The id that git gives to the file at `source`."""
    command = ["git", "hash-object", "--no-filters", str(source)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
