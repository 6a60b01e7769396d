"""The edge to GitHub's API."""
