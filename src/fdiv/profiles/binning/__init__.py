"""Columns, and the relations between them, as small whole numbers."""
