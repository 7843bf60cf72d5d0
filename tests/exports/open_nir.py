"""Save small spiking networks for one tool, open them in it, and keep what it computes with them.

The tools need the versions that write_nir.py names.
"""

import argparse
import json
import math
from pathlib import Path

import nir
import numpy as np
import torch
from write_nir import SAMPLES, STEPS, import_norse, spikes

import bitspike as bs

# The rules by which each tool's importer fires.
RULES = {
    "norse": {},
    "norse_main": {},
    "rockpool": {"preset": "rockpool"},
    "sinabs": {"preset": "sinabs"},
    "snntorch": {},
    "spikingjelly": {"preset": "spikingjelly"},
}


def networks(tool, rng):
    def weights(*shape):
        return rng.uniform(-0.5, 1, shape) * 4 / math.prod(shape[1:])

    def neurons(decay, **more):
        floor = None if decay == 1 else -math.inf
        return bs.LifLayer(decay, 0.75, v_floor=floor, **more, **RULES[tool])

    first, second = bs.DenseLayer(weights(6, 9)), bs.DenseLayer(weights(4, 6), rng.random(4) / 8)
    if tool != "sinabs":
        current = neurons(0.8, gain=0.5, current_decay=0.6, current_gain=0.7)
        yield "currents", bs.Network([first, current, second, current], 9)
    if tool != "rockpool":
        pool = bs.AvgPoolLayer(2) if tool in ("snntorch", "spikingjelly") else bs.SumPoolLayer(2)
        convolution = bs.ConvLayer(weights(3, 2, 3, 3), rng.random(3) / 8, pads=1)
        layers = [convolution, neurons(1, gain=0.5), pool, bs.FlattenLayer()]
        layers += [bs.DenseLayer(weights(5, 12)), neurons(0.7, gain=0.8)]
        yield "images", bs.Network(layers, (2, 4, 4))


def run_in(tool, path, inputs):
    graph = nir.read(path)
    if tool == "sinabs":
        import sinabs

        model = sinabs.from_nir(graph, batch_size=SAMPLES)
        return model(inputs.flatten(0, 1))[0].unflatten(0, (SAMPLES, STEPS))
    if tool == "rockpool":
        from rockpool.nn.modules.torch.nir import from_nir

        return from_nir(graph)(inputs)[0]
    if tool == "snntorch":
        from snntorch.import_nir import import_from_nir

        model = import_from_nir(graph)
    elif tool == "spikingjelly":
        from spikingjelly.activation_based.nir_exchange import import_from_nir

        model = import_from_nir(graph)
    else:
        model = import_norse().from_nir(graph)
    outputs, state = [], ()
    for at in range(STEPS):
        output, *state = model(inputs[:, at], *state)
        outputs.append(output)
    return torch.stack(outputs, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=RULES)
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("nir"))
    given = parser.parse_args()
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    for name, network in networks(given.tool, np.random.default_rng(1)):
        path = given.folder / f"for_{given.tool}_{name}.nir"
        network.save(path, preset=given.tool.removesuffix("_main"))
        inputs = spikes(*network.input_shape)
        outputs = run_in(given.tool, path, inputs)
        np.savez_compressed(
            path.with_suffix(".npz"), inputs=inputs, outputs=outputs, options=json.dumps({})
        )
