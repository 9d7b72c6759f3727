"""Reads log-probabilities in the shapes that model servers return them."""
