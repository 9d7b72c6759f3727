"""Result types, argument checks, notices and array helpers."""
