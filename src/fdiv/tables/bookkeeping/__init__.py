"""Finds the columns that say when, in which order or for whom a row was made."""
