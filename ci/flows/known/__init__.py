"""Known failures and skips: loading them, weighing what a change does to them, and keeping their file in order."""
