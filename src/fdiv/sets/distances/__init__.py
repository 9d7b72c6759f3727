"""Distances between sets that are no f-divergences: the rivals in Table 1 of García-García et al."""
