"""What happened to each test, and how two runs differ."""
