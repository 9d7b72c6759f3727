"""Exact search by k-d trees, for many rows in few dimensions."""
