"""Using more than one core."""
