"""The methods that compare only sets."""
