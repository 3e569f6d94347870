"""Picture files, and shapes drawn in them."""
