"""Files and data frames turned into numbers."""
