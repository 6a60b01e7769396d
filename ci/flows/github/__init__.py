"""What xpu-ci does on GitHub: it prepares a run, reads its artifacts, reports on it and obeys commands."""
