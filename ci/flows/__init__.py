"""What the commands do: each flow reads through the edges, calls the core and returns records."""
