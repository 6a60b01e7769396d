"""What a change touches, asks for and can reach."""
