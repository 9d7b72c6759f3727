"""Recordings as sets of feature vectors."""
