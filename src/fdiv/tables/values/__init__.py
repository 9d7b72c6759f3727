"""Stored cells to columns of numbers, dates or words, each table by itself."""
