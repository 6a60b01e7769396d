version: 1
entries:
  - tests: test_a.py::test_known
    signature: "ValueError: known"
    reason: An old fault.
    versions: {pytest: ">=7"}
    expires: 2999-01-01
