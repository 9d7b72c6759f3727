"""Comparisons of two or more samples: their answers as plain values, in words, and against a limit."""
