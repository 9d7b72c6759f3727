"""Counts of rows in bins, and what two sets of them say of each column."""
