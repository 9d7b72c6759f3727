"""A sample against a model: its draws stand in for it, and its density says what they cannot."""
