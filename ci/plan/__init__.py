"""Which job runs which test."""
