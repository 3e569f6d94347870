"""Files turned into numbers."""
