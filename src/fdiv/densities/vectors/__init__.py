"""Divergences between arrays of probabilities or logits."""
