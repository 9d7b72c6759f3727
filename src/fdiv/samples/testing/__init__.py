"""The two-sample test."""
