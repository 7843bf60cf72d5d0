"""What tests/golden/sweep_store_defaults holds. Commit 99f269c wrote it, by running this file."""

import sys

import numpy as np

import bitspike as bs
from sweep_support import problem, spread


def spiking(design, **neurons):
    layers = [bs.DenseLayer(spread(6, 7, step=37)), bs.LifLayer(0.9, **neurons)]
    inputs = spread(12, 9, 7, step=11)
    network = bs.Network(layers, (7,))
    return problem(12, network=network, designs=[design], inputs=inputs, calibration=inputs[:4])


def with_nan(layers, pixel):
    """Class 0 throughout, and one odd sample in the second of two blocks."""
    inputs = np.tile([2.0, 1.0], (12, 1))
    inputs[11] = pixel
    network = bs.Network(layers, (2,), edges=[("input", "last")] * (1 + (pixel == 0)))
    return problem(
        network=network, designs=[bs.Float()], inputs=inputs, labels=[0] * 12, calibration=None
    )


def with_levels():
    given = problem(12, designs=[bs.Fixed(layers={"dense1": LEVELS})])
    return given | {name: np.rint(8 * given[name]) for name in ("inputs", "calibration")}


LEVELS = bs.Stochastic(
    8, inputs=bs.Sobol(1), weights=bs.Sobol(2), input_levels=bs.Levels(scale="levels")
)
RANGES = {"dense1": 1, "dense2": 2}
SWEEPS = {
    "float": lambda: problem(12, designs=[bs.Float()]),
    "fixed": lambda: problem(12, designs=[bs.Fixed(3)]),
    "stochastic": lambda: problem(12, designs=[bs.Stochastic(8)]),
    "ranges": lambda: problem(12, designs=[bs.Stochastic(8)], ranges=RANGES),
    "ranges alone": lambda: problem(12, designs=[bs.Fixed(3)], ranges=RANGES, calibration=None),
    "some ranges": lambda: problem(12, designs=[bs.Fixed(3)], ranges={"dense1": 1}),
    "ugemm": lambda: problem(12, designs=[bs.Stochastic.ugemm(8)]),
    "geo": lambda: problem(12, designs=[bs.Stochastic.geo(8)]),
    "levels": with_levels,
    "float neurons": lambda: spiking(bs.Float()),
    "integer neurons": lambda: spiking(bs.Stochastic(8)),
    "resting above 0": lambda: spiking(bs.Float(), v_leak=0.9),
    "nan": lambda: with_nan({"last": bs.DenseLayer(np.eye(2))}, np.nan),
    "0 / 0": lambda: with_nan({"last": bs.ElementwiseLayer("divide")}, 0),
}

if __name__ == "__main__":
    for given in SWEEPS.values():
        assert bs.sweep(**given(), store=sys.argv[1])["error"].isna().all()
