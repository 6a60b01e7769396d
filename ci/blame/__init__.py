"""Finds the first bad commit of a cluster by bisecting."""
