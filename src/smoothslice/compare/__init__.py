"""Comparisons of two tables."""
