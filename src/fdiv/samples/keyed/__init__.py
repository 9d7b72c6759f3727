"""The same rows in two tables, paired by a key: which were lost, added or repeated, and which cells changed."""
