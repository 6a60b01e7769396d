"""From a failure to its root cause, and from evidence to a verdict."""
