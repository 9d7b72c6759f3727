"""Files and folders as what an analysis takes: samples to compare, batches, sets or tokens."""
