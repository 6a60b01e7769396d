"""Which failures to rerun at the base, and what the reruns prove."""
