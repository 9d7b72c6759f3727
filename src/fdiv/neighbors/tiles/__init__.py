"""Exact search by products of 16-bit integers, a tile at a time."""
