"""Rows of two samples to a fitted model of log p/q: features, learners, folds and the stack."""
