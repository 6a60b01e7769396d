# Failures that are known and excused, and tests that must not run. docs/reference/known-failures.md describes the keys.
version: 1
entries: []
