"""Turns a workflow run into a comment, a check and reruns, and obeys commands."""
