"""The model of the mix: what the given columns say of a row's sample, and of any number."""
