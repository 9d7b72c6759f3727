"""Kernels for many small sets, packed together in blocks."""
