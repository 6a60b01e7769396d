"""`ci track`: the tracking issue of each platform."""
