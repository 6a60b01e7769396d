"""Checks from source alone that upstream still has the names which a suite takes from it."""
