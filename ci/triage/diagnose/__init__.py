"""Finds the root cause of a failure, and the failure that ended a job."""

from ci.triage.diagnose.engine import Rules
from ci.triage.diagnose.logscan import LogScan

__all__ = ["LogScan", "Rules"]
