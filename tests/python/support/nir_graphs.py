"""Write NIR files by hand, and run them."""

from itertools import pairwise

import nir
import numpy as np

import bitspike as bs


def graph(nodes, shape, edges=None):
    """Unchecked. Without edges, a chain."""
    made = nir.NIRGraph({}, [])
    made.nodes = {"input": nir.Input(np.array(shape)), **nodes, "output": nir.Output(np.array([1]))}
    made.edges = list(edges or pairwise(made.nodes))
    return made


def load(folder, nodes, shape, edges=None, **options):
    nir.write(folder / "graph.nir", graph(nodes, shape, edges))
    return bs.load(folder / "graph.nir", **options)


def lif(size, tau=2.0, **changes):
    fields = {"tau": tau, "r": tau, "v_leak": 0.0, "v_threshold": 1.0} | changes
    return nir.LIF(**{name: np.full(size, value) for name, value in fields.items()})


def run(network, inputs, device="cpu", **options):
    return bs.Simulator(network, bs.Float(), device=device).run(inputs, **options)
