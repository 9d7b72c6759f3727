"""Pictures of results. Each function draws on `ax`, or on a new figure without one, and returns the axes."""

from fdiv.plot.of_clusters import eigenvalues, embedding, matrix
from fdiv.plot.of_regions import region
from fdiv.plot.of_samples import column_shares, frontier, log_ratios, risk_curve

__all__ = ["column_shares", "eigenvalues", "embedding", "frontier", "log_ratios", "matrix", "region", "risk_curve"]
