"""Held-out predictions and resampling tests, for any model and any statistic."""
