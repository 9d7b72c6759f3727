"""Generators, losses and weights. Nothing here touches data."""
