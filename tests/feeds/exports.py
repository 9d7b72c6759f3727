"""Tables with times, and what a feed makes of them."""

import json

import numpy as np
import pandas as pd

import fdiv


def rows(start, end, step="30min", zone=None):
    when = pd.date_range(start, end, freq=step, tz=zone, inclusive="left")
    return pd.DataFrame({"when": when, "amount": np.sin(np.arange(len(when))).round(6)})


def sizes(batches):
    return {name: str(batch) if isinstance(batch, Exception) else len(batch) for name, batch in batches}


class Nightly:
    """A new feed for each run, with nothing but JSON between them."""

    def __init__(self, reference, **options):
        self.options = options
        feed = fdiv.io.Feed(memory={}, **options)
        feed.reference(reference)
        self.memory = json.dumps(feed.memory)

    def __call__(self, *sources):
        feed = fdiv.io.Feed(memory=json.loads(self.memory), **self.options)
        found = dict(feed.batches(sources))
        self.memory, self.notes = json.dumps(feed.memory), " ".join(feed.notes)
        return found
