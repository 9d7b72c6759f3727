"""Learns log p/q from two samples: views of the rows, learners, and their cross-fitted stack."""
