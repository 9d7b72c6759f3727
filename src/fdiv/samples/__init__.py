"""Two samples to an estimate. Each method is one file, which also serves many sets."""
