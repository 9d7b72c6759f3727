"""The estimators of García-García et al. and of Wang et al., which serve two samples and many sets alike."""
