"""What two profiles say."""
