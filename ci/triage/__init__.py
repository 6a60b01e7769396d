"""A verdict for each difference from the base, and the report that tells them."""
