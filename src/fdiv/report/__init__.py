"""Results to sentences and pages."""
