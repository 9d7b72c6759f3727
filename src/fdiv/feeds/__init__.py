"""Files that keep coming, cut into the batches that a monitor checks."""
