"""The parts of the benchmark of planted changes."""
