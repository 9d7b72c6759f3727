"""Mutual information: the divergence between paired rows, and the same rows with false partners.

Start in `measure`. It goes from `reading` and `units`, through `remainder` if columns are given, to the test in
`independence`, the lower `bounds`, and the `value` that is the best of them.
"""
