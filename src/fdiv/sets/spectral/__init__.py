"""A matrix of distances to a spectral clustering, and to the number of clusters."""
