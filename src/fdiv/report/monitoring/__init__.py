"""A monitor's checks in words and pictures."""
