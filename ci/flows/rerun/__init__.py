"""Reruns failures at the base commit: its checkout, the two sides, and the rounds between them."""
