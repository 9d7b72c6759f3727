"""Exact search by float32 matrix products, a tile at a time."""
