"""Typed rows to finite points in common units."""
