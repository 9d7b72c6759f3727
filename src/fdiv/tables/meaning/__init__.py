"""What each column means, decided over all the tables together."""
