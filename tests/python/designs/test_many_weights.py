"""Gate-level layers whose weights' streams are too many to exist at once."""

import subprocess
import sys

import numpy as np
import pytest

import bitspike as bs

# All streams would take 2 GiB.
LARGE_LAYER = """
import sys, numpy as np, bitspike as bs
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
weights, x = np.load(sys.argv[1] + "/weights.npy"), np.load(sys.argv[1] + "/x.npy")
given = bs.Levels(scale="levels")
design = bs.Stochastic(
    8192, inputs=bs.Table(np.arange(61), delay=1), weights=bs.Table(np.arange(59), delay=7),
    coding="unipolar", adder="or", input_levels=given, weight_levels=given,
)
network = bs.Network([bs.DenseLayer(weights)], x.shape[1:])
bs.set_threads(2)  # Each thread has a block of streams.
before = peak()
result = bs.Simulator(network, design, device="cpu").run(x, record={"dense1": ["counts"]})
np.save(sys.argv[1] + "/counts.npy", result.records["dense1"].counts)
print(peak() - before)
"""


def test_a_layer_runs_in_about_the_memory_of_its_levels(tmp_path):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 10, (2051, 1024)) * (rng.random((2051, 1024)) < 0.03)
    x = rng.integers(0, 62, (1, 1024))
    np.save(tmp_path / "weights.npy", weights)
    np.save(tmp_path / "x.npy", x.astype(np.float32))
    command = [sys.executable, "-c", LARGE_LAYER, tmp_path]
    assert int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) < 200

    counts = np.load(tmp_path / "counts.npy")[0]
    cycles, places = np.arange(8192), np.arange(1024)[:, None]
    inputs = (cycles - places) % 61 < x[0, :, None]
    for neuron in (0, 7, 8, 1000, 2050):
        numbers = (cycles - 7 * (1024 * neuron + places)) % 59
        products = inputs & (numbers < weights[neuron, :, None])
        assert counts[neuron] == products.any(axis=0).sum()


def test_faulty_streams_keep_a_limit():
    network = bs.Network([bs.DenseLayer(np.ones((1025, 256)))], (256,))
    design = bs.Stochastic(65_536, faults=bs.Faults(flip=0.01))
    with pytest.raises(ValueError, match=r"limit of 2\^34 bits in all weights"):
        bs.Simulator(network, design, np.ones((1, 256)), device="cpu")
