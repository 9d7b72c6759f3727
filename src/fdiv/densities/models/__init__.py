"""One interface to the distributions of SciPy, PyTorch and scikit-learn."""
