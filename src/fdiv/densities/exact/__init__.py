"""Exact values: closed forms, quadrature, and bounds between mixtures."""
