"""A reader for each format besides delimited text: NumPy, Parquet and Arrow, JSON, and workbooks."""
