"""The files that users write, typed and validated."""
