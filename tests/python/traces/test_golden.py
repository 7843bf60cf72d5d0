"""What the saved files cover. tests/python/traces/test_traces.py replays them."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import bitspike as bs
from public_parts import PUBLIC_PARTS, parts_of
from reference import assert_same_bits

GOLDEN = Path(__file__).parents[2] / "golden"


def test_every_layer_arithmetic_generator_coding_and_adder_has_a_trace():
    traces = map(bs.Trace, GOLDEN.glob("*.h5"))
    assert set().union(*(parts_of(each.network, each.design) for each in traces)) == PUBLIC_PARTS


def test_the_traces_named_after_a_gpu_were_written_on_one():
    devices = [bs.Trace(path).device for path in GOLDEN.glob("*_gpu.h5")]
    assert devices
    assert all("NVIDIA" in device for device in devices)


def test_a_saved_model_and_state_give_the_outputs_of_their_trace(device):
    folder, trace = GOLDEN / "spike_trains_gpu", bs.Trace(GOLDEN / "spike_trains_gpu.h5")
    network, state = bs.load(folder / "model.h5"), bs.State.load(folder / "state.h5")
    simulator = bs.Simulator(network, bs.Fixed(8, state_bits=16), device=device, input_spikes=1)
    result = simulator.run(trace.inputs, state=state, durations=trace.durations, record="lif")
    assert state == trace.state
    assert_same_bits(result.records["lif"].voltage, trace.records["lif"].voltage)
    assert_same_bits(result.outputs, trace.outputs)


def test_the_released_traces_are_of_version_1():
    versions = set()
    for path in GOLDEN.glob("released_*.h5"):
        with h5py.File(path) as file:
            versions.add((file.attrs["format_version"], file.attrs["numerics_version"]))
    assert versions == {(1, 1)}


def test_a_released_trace_keeps_the_totals_of_its_time():
    padded, nan = (bs.Trace(GOLDEN / f"released_{name}.h5") for name in ("padding", "nan"))
    assert (padded.clipping["dense1"], nan.accuracy) == ((36, 40), 2 / 3)
    today = padded.simulator().run(padded.inputs, durations=padded.durations)
    assert today.clipping["dense1"] == (1, 5)
    assert nan.simulator().run(nan.inputs, nan.labels).accuracy == 1 / 3


def test_a_released_model_still_starts_at_zero(tmp_path):
    network = bs.load(GOLDEN / "released_millivolts" / "model.h5")
    network.save(tmp_path / "again.h5")
    for each in network, bs.load(tmp_path / "again.h5"):
        assert bs.Simulator(each, bs.Float()).run([[[0]]]).outputs.all()


def test_a_released_state_is_read_in_the_units_of_16_bits(device):
    folder = GOLDEN / "released_millivolts"
    network, state = bs.load(folder / "model.h5"), bs.State.load(folder / "state.h5")
    simulator = bs.Simulator(network, bs.Fixed(8), device=device, input_spikes=1)
    read = simulator.run(np.zeros((1, 0, 1)), state=state).state
    for layer, name in ("lif", "voltage"), ("lif", "current"), ("late", "pending"):
        unit = read.units[layer][name]
        assert state[layer][name].all()
        np.testing.assert_allclose(
            read[layer][name] * unit, state[layer][name] * 50 / 256, atol=unit
        )


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("geo", "dense1"),
        ("millivolts", "lif"),
        ("wide_synapses", "dense1"),
        ("lfsr_synapses", "dense1"),
    ],
)
def test_released_vectors_agree_with_their_trace_and_can_be_replaced(tmp_path, name, layer):
    """Release 0.1.0 exported them, from the first sample."""
    trace, released = GOLDEN / f"released_{name}.h5", GOLDEN / "released_vectors" / name
    again = shutil.copytree(released, tmp_path / name)
    *signals, header = bs.hardware.write_vectors(trace, layer, again, samples=[0])
    assert {each.name for each in signals} == {each.name for each in released.glob("*.hex")}
    for signal in signals:
        assert signal.read_bytes() == (released / signal.name).read_bytes()
        assert bs.hardware.compare(trace, layer, signal.stem, released / signal.name, samples=[0])
    lines = (released / header.name).read_text().splitlines()
    assert set(lines) <= set(header.read_text().splitlines())
