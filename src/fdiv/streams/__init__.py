"""Batches against a reference."""
