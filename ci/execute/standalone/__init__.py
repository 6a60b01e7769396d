"""Scripts that run in other processes. Each is one file that imports nothing of this package."""
