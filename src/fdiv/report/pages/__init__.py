"""What a report is made of, and how it becomes one HTML page."""
