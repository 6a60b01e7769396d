"""The edge to what is kept on disk: the state directory and git."""
