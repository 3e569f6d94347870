"""Divergences between measures on the line, for many slices at once: axis 0 runs over directions."""
