"""What the saved files cover. tests/python/test_traces.py replays them."""

from pathlib import Path

import bitspike as bs
from public_parts import PUBLIC_PARTS, parts_of
from reference import assert_same_bits

GOLDEN = Path(__file__).parents[1] / "golden"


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
    simulator = bs.Simulator(network, bs.Fixed(8), device=device, input_spikes=1)
    result = simulator.run(trace.inputs, state=state, durations=trace.durations, record="lif")
    assert state == trace.state
    assert_same_bits(result.records["lif"].voltage, trace.records["lif"].voltage)
    assert_same_bits(result.outputs, trace.outputs)
