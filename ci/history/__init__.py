"""What recorded runs of main say."""
