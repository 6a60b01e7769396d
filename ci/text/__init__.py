"""Text that is safe to show: no secrets, no markup, and of a bounded size."""
