"""A simulator that several threads share, or that a forked child inherits."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_networks import DESIGNS, recurrent

FORK_AFTER_USE = """
import os, signal, sys, numpy as np, bitspike as bs
bs.set_threads(3)
rng = np.random.default_rng(0)
network = bs.Network([bs.DenseLayer(rng.normal(size=(64, 64))), bs.LifLayer(0.5)], 64)
x = rng.normal(size=(200, 9, 64))
used = bs.Simulator(network, bs.Fixed(), x, sys.argv[1])
first = used.run(x, download=False)
expected = used.run(x)

def outcome(work):
    try:
        print(np.array_equal(work(), expected.outputs), flush=True)
    except RuntimeError as error:
        print(error, flush=True)

if os.fork() == 0:
    signal.alarm(60)
    outcome(lambda: used.run(x).outputs)
    outcome(lambda: first.outputs)
    outcome(lambda: bs.Simulator(network, bs.Fixed(), x, sys.argv[1]).run(x).outputs)
    outcome(lambda: bs.Simulator(network, bs.Fixed(), x).run(x).outputs)
    sys.exit()
assert os.wait()[1] == 0
outcome(lambda: used.run(x).outputs)
"""

TOO_MANY_THREADS = """
import numpy as np, bitspike as bs
from limits import spare_memory
simulator = bs.Simulator(bs.Network([bs.LifLayer()], 4), bs.Float(), device="cpu")
x = np.full((4096, 512, 4), 2, np.float32)
bs.set_threads(1024)
with spare_memory(1 << 26):
    try:
        simulator.run(x)
    except RuntimeError as error:
        print(error)
bs.set_threads(2)
print(simulator.run(x).outputs.all())
"""


def lines_of(script, *arguments, **options):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, text=True, timeout=300, **options).splitlines()


@pytest.mark.parametrize("design", ["float", "fixed", "philox"])
def test_threads_share_a_simulator_a_state_and_a_trace(design, device, rng, tmp_path):
    case = recurrent(rng)
    x, names = case.inputs[:, :9], case.network.names
    alone, shared = case.simulator(DESIGNS[design]), case.simulator(DESIGNS[design], device)
    expected = alone.run(x, state=alone.run(x).state, record=names)
    state = shared.run(x).state

    def use(name):
        with pytest.raises(ValueError, match="whole numbers"):
            shared.run(x + 0.5, state=state)
        return shared.run(x, state=state, record=name, trace=tmp_path / "run.h5")

    with ThreadPoolExecutor(len(names)) as pool:
        for name, result in zip(names, pool.map(use, names), strict=True):
            assert_same_bits(result.records[name].output, expected.records[name].output)
            assert result.state == expected.state
    assert [bs.verify(each, "cpu").ok for each in tmp_path.iterdir()] == [True]


def test_a_forked_child_goes_on_with_a_simulator_on_the_cpu():
    assert lines_of(FORK_AFTER_USE, "cpu") == ["True"] * 5


def test_a_forked_child_is_told_to_leave_opencl_and_the_parent_goes_on():
    if "opencl:0" not in [device.name for device in bs.devices()]:
        pytest.skip("there is no OpenCL device")
    *refused, on_auto, parent = lines_of(FORK_AFTER_USE, "opencl:0")
    assert ['start workers with "spawn"' in line for line in refused] == [True] * 3
    assert on_auto == parent == "True"


def test_threads_that_cannot_start_are_an_error_and_fewer_can():
    error, later = lines_of(TOO_MANY_THREADS, cwd=Path(__file__).parents[1] / "support")
    assert (error.endswith("ask for fewer with set_threads"), later) == (True, "True")
