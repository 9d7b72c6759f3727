"""The estimators, behind one interface and in one registry, for two samples and for sets."""
