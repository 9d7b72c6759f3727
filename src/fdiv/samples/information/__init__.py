"""Mutual information: the divergence between paired rows, and the same rows with false partners."""
