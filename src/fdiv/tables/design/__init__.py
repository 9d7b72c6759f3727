"""How the rows of two tables were made: which columns are bookkeeping, and which rows are independent of which."""
