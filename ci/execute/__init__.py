"""The edge to processes and devices."""
