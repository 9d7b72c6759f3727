"""Opens what may be too large to hold, as a `Source` if it is."""
