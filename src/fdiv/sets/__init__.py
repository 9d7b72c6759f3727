"""Many samples to a matrix or to clusters."""
