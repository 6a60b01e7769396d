"""Finds the root cause of a failure, and the failure that ended a job."""
