"""Logistic regression on a few terms in binned columns: the first learner, which sees the most rows."""
