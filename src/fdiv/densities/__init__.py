"""Known densities: exact values and Monte Carlo. Nothing here loads numba or scikit-learn."""
