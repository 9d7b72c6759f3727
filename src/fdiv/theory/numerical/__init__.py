"""Generators and weights that have no closed form, and are tabulated."""
