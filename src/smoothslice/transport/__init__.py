"""Entropic optimal transport and MMD between point clouds, or on a cost matrix."""
