"""Readers and writers of test reports and logs."""
