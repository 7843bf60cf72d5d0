"""Networks of any depth, and a count of the work that is done on them."""

import numpy as np

import bitspike as bs


def deep_network(depth, rng):
    turns = (np.linalg.qr(rng.normal(size=(4, 4)))[0] for _ in range(depth))
    return bs.Network([bs.DenseLayer(turn) for turn in turns], (4,))


def count_layers(monkeypatch):
    """Gives a list that gets the number of layers of each simulator that is built or run."""
    counts = []

    def counted(method):
        def call(self, *arguments, **options):
            result = method(self, *arguments, **options)
            counts.append(len(self.network.names))
            return result

        return call

    for name in ("__init__", "run"):
        monkeypatch.setattr(bs.Simulator, name, counted(getattr(bs.Simulator, name)))
    return counts
