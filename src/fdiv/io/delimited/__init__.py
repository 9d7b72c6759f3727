"""CSV and its relatives. `reader.read_delimited` has the steps; Arrow or the csv module does the splitting."""
