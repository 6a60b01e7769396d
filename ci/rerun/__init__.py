"""Runs tests again, with the change and in a checkout of its base."""
