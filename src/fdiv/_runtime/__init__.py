"""Threads, progress, memory, compiled kernels, Dask, extras and writing files."""
