"""CSV and its relatives: from text to rows of cells."""
