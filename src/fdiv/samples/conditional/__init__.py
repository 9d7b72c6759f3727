"""What differs between two samples for the same mix of some given columns."""
