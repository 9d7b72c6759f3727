"""From the statistics of past periods to what is expected of the next, and how far it may stray."""
