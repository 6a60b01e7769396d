"""Recorded runs of main, and the branch that holds them."""
