"""A profile as a file."""
