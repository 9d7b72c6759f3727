"""The `SetClustering` estimator, and what it says of its clusters."""
