"""Sets to summaries of fixed length, and the distances between those."""
