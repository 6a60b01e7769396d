"""`ci flaky`: flaky tests and sick runners."""
