"""`ci why`: all that is known of one test."""
