"""`Comparison`, and what it answers about two samples."""
