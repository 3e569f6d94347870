"""Sliced divergences: directions, the one driver, and the public functions."""
