"""Writing files whole, and the one format in which the library stores things."""
