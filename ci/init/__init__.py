"""`ci init`: a first set-up for a repository."""
