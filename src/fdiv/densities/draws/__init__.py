"""Monte Carlo estimates, from draws that are made here or were made elsewhere."""
