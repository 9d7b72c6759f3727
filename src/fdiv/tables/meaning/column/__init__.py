"""What one column means, by its name and its values, and how those are shown."""
