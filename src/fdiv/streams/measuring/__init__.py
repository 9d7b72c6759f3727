"""From rows to a few statistics for each period."""
