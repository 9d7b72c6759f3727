"""When one table changed: `function.py` is the door, and `search.py` the method."""
