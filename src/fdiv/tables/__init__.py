"""Anything tabular to typed samples and encoded rows. The only place that decides what a value means."""
