"""Scripts that run in other processes. They import nothing of this package."""
