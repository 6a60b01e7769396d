"""Known failures and skips: what an entry selects, when it holds, and when it is no longer needed."""
