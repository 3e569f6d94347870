"""Entropic optimal transport on cost matrices, point clouds and grids; MMD; barycenters; colours."""
