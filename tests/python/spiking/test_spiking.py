"""Whole spiking networks against the NumPy model, and what must not change their bits."""

import pickle
from itertools import pairwise

import h5py
import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_networks import CASES, DESIGNS, dense, recurrent, spikes, two_populations
from spiking_reference import Model

# Of the designs for all cases, one is too narrow, and one has a generator that spikes do not use.
pytestmark = pytest.mark.filterwarnings("ignore:.*(with 7 state bits|no use for inputs)")
every_case = pytest.mark.parametrize("make", CASES)
every_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)


@every_case
@every_design
def test_every_signal_equals_the_model(make, design, device, rng):
    case = make(rng)
    if make.__name__ == "convolutional" and design == bs.Float():
        # Ninths would make the model's float sums depend on their order.
        layers = case.network.layers | {"avgpool1": bs.MaxPoolLayer(3, stride=1)}
        case.network = bs.Network(layers, case.network.input_shape)
    simulator = case.simulator(design, device)
    result = simulator.run(case.inputs, record=case.network.names, first_sample=7)
    model = Model(simulator, case.spikes, first_sample=7)
    for (name, signal), expected in model.run(case.inputs, case.fed_back).items():
        found = getattr(result.records[name], signal)
        np.testing.assert_array_equal(found, expected, f"{name} {signal}")
        assert len(np.unique(found)) > 1
    if design != bs.Float():
        assert result.overflows == {name: each.overflows for name, each in model.neurons.items()}

    # With less to show, steps are fused, and a loop moves into one kernel.
    assert_same_bits(simulator.run(case.inputs, first_sample=7).outputs, result.outputs)
    neurons = simulator.run(case.inputs, record=list(model.neurons), first_sample=7)
    assert (neurons.state, neurons.overflows) == (result.state, result.overflows)
    for name in model.neurons:
        assert_same_bits(neurons.records[name].voltage, result.records[name].voltage)


@every_case
@every_design
def test_a_run_in_pieces_on_changing_devices_equals_one_run(make, design, rng, tmp_path):
    case = make(rng)
    whole = case.simulator(design).run(case.inputs)
    state, pieces, devices = None, [], bs.devices()
    for turn, (first, end) in enumerate(pairwise([0, 1, 1, 6, 7, None])):
        simulator = case.simulator(design, devices[turn % len(devices)])
        result = simulator.run(case.inputs[:, first:end], state=state)
        result.state.save(tmp_path / "state.h5")
        state = bs.State.load(tmp_path / "state.h5")
        pieces.append(result.outputs)
    assert_same_bits(np.concatenate(pieces, axis=1), whole.outputs)
    assert state == whole.state == pickle.loads(pickle.dumps(state))


@every_case
@every_design
def test_a_sample_alone_equals_itself_in_a_batch(make, design, device, rng):
    case = make(rng)
    simulator = case.simulator(design, device)
    alone = simulator.run(case.inputs[2:], first_sample=2)
    assert_same_bits(alone.outputs, simulator.run(case.inputs).outputs[2:])


@every_case
@every_design
def test_traces_and_models_replay(make, design, rng, tmp_path):
    case, trace = make(rng), tmp_path / "run.h5"
    simulator = case.simulator(design)
    state = simulator.run(case.inputs).state
    simulator.run(case.inputs, [0, 1, 2], record=case.network.names, state=state, trace=trace)
    for device in bs.devices():
        assert bs.verify(trace, device).ok
    for network in bs.load(trace), pickle.loads(pickle.dumps(case.network)):
        assert repr(network) == repr(case.network)
        assert (network.output, network.delayed_edges) == (
            case.network.output,
            case.network.delayed_edges,
        )


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed()])
def test_any_one_signal_can_be_recorded_from_spike_trains(design, rng):
    """Each choice leaves other steps to be fused."""
    case = recurrent(rng)
    simulator = case.simulator(design)
    whole = simulator.run(case.inputs, record=case.network.names)
    trains = bs.Streams.from_bits(np.moveaxis(case.inputs, 1, -1))
    for name, record in whole.records.items():
        for signal in "levels", "sums", "current", "voltage", "output":
            if (expected := getattr(record, signal)) is not None:
                result = simulator.run(trains, record={name: signal})
                assert_same_bits(getattr(result.records[name], signal), expected)
                assert_same_bits(result.outputs, whole.outputs)


@pytest.mark.parametrize("readers", [1, 2, 3])
def test_several_layers_can_read_spike_trains(readers, rng):
    layers = {f"in{i}": dense(rng, 4, 9) for i in range(readers)}
    edges = [edge for name in layers for edge in pairwise(["input", name, "lif"])]
    network = bs.Network(layers | {"lif": bs.LifLayer()}, (9,), edges=edges)
    simulator, inputs = bs.Simulator(network, bs.Fixed(), input_spikes=1), spikes(rng, (2, 9, 9))
    trains = bs.Streams.from_bits(np.moveaxis(inputs, 1, -1))
    assert_same_bits(simulator.run(trains).outputs, simulator.run(inputs).outputs)
    assert simulator.run(inputs[:0]).state.step == 9


def test_the_state_of_an_image_is_in_the_order_of_its_axes(device, rng):
    case = CASES[0](rng)
    result = case.simulator(bs.Fixed(), device).run(case.inputs, record=["lif1", "lif2"])
    assert_same_bits(result.state["lif1"]["voltage"], result.records["lif1"].voltage[:, -1])
    assert_same_bits(result.state["lif1"]["output"], result.records["lif1"].output[:, -1])
    assert_same_bits(result.state["delay1"]["pending"], result.records["lif2"].output[:, -2:])


@every_design
def test_spike_trains_and_resident_data_give_the_same_bits(design, device, rng, tmp_path):
    case = recurrent(rng)
    simulator = case.simulator(design, device)
    expected = simulator.run(case.inputs)
    trains = bs.Streams.from_bits(np.moveaxis(case.inputs, 1, -1))
    for inputs in trains, trains.to(device), bs.DeviceArray(case.inputs, device):
        result = simulator.run(inputs, download=False)
        assert result.device_outputs.device == simulator.device
        assert_same_bits(result.outputs, expected.outputs)
        assert result.state == expected.state
        simulator.run(inputs, trace=tmp_path / "run.h5")
        assert bs.verify(tmp_path / "run.h5").ok


def test_many_chunks_and_spans_of_resident_data(device, rng):
    simulator = bs.Simulator(bs.Network([bs.LifLayer(0.9)], (700,)), bs.Float(), device=device)
    for shape in (900, 10, 700), (2, 3000, 700):
        inputs = spikes(rng, shape)
        expected = Model(simulator).run(inputs, {})["lif1", "output"]
        trains = bs.Streams.from_bits(np.moveaxis(inputs, 1, -1))
        for given in trains.to(device), bs.DeviceArray(inputs, device):
            assert_same_bits(simulator.run(given, download=False).outputs, expected)


def test_nan_is_canonical_in_outputs_that_stay_on_the_device(device):
    simulator = bs.Simulator(bs.Network([bs.DelayLayer(0)], (1,)), bs.Float(), device=device)
    odd = np.full((1, 1, 1), 0xFFC12345, np.uint32).view(np.float32)
    assert simulator.run(odd, download=False).outputs.view(np.uint32) == 0x7FC00000


def test_a_long_recording_goes_to_the_trace_in_pieces(rng, tmp_path):
    layers = [dense(rng, 2000, 2), bs.LifLayer(0.9), dense(rng, 2, 2000)]
    simulator = bs.Simulator(bs.Network(layers, (2,)), bs.Fixed(), input_spikes=1)
    inputs, trace = spikes(rng, (2, 8500, 2), 0.01), tmp_path / "long.h5"
    whole = simulator.run(inputs, [0, 1], record="lif1")
    written = simulator.run(inputs, [0, 1], record="lif1", trace=trace, keep_records=False)
    assert_same_bits(written.outputs, whole.outputs)
    assert_same_bits(written.running_accuracy, whole.running_accuracy)
    assert (written.state, written.overflows) == (whole.state, whole.overflows)
    assert bs.verify(trace).ok
    with h5py.File(trace, "r+") as file:
        assert_same_bits(
            file["records/lif1/voltage"][:, -9:], whole.records["lif1"].voltage[:, -9:]
        )
        packed = file["records/lif1/spikes"]
        assert (packed.shape, list(packed.attrs["neurons"])) == ((2, 8500, 32), [2000])
        packed[1, 8499, 3] ^= np.uint64(4)
    found = bs.verify(trace)
    assert (found.ok, found.signal, found.sample, found.position) == (False, "spikes", 1, (8499, 3))


def test_spikes_alone_can_be_recorded(rng):
    case = recurrent(rng)
    record = case.simulator(bs.Float()).run(case.inputs, record={"lif": "output"}).records["lif"]
    assert (record.voltage, record.current) == (None, None)
    assert (record.spikes.shape, record.spikes.length) == ((3, 70), 70)
    np.testing.assert_array_equal(np.moveaxis(record.spikes.bits(), -1, 1), record.output)


def test_sequences_of_unequal_duration_equal_each_one_alone(device, rng, tmp_path):
    case, durations = recurrent(rng), [70, 9, 0]
    simulator = case.simulator(bs.Fixed(), device)
    trace = tmp_path / "run.h5"
    result = simulator.run(case.inputs, [0, 1, 0], record="lif", durations=durations, trace=trace)
    for row, steps in enumerate(durations):
        alone = simulator.run(case.inputs[row : row + 1, :steps], record="lif")
        assert result.predictions[row] == alone.predictions[0]
        assert_same_bits(result.outputs[row, :steps], alone.outputs[0])
        assert not result.outputs[row, steps:].any()
        assert not result.records["lif"].voltage[row, steps:].any()
    assert result.state is None
    assert bs.verify(trace).ok
    with pytest.raises(ValueError, match="a duration, in steps, must be from 0 to 70, not 71"):
        simulator.run(case.inputs, durations=[1, 71, 1])


def test_running_accuracy_is_that_of_each_shorter_run(rng):
    case = recurrent(rng)
    inputs, labels = spikes(rng, (40, 12, 9)), rng.integers(0, 4, 40)
    simulator = case.simulator(bs.Float())
    shorter = [np.mean(simulator.run(inputs[:, : t + 1]).predictions == labels) for t in range(12)]
    result = simulator.run(inputs, labels)
    assert list(result.running_accuracy) == shorter
    assert result.accuracy == shorter[-1]
    assert len(set(shorter)) > 1


def test_the_last_neurons_of_each_loop_are_delayed(rng):
    network = two_populations(rng).network
    assert sorted(network.delayed_edges) == [("exc", "own"), ("inh", "late")]


def test_a_recurrent_bias_acts_from_the_first_step():
    layers = {"lif": bs.LifLayer(threshold=9), "back": bs.DenseLayer([[0]], [0.5])}
    network = bs.Network(layers, (1,), edges=pairwise(["input", "lif", "back", "lif"]))
    result = bs.Simulator(network, bs.Float()).run(np.zeros((1, 2, 1)), record="lif")
    assert list(result.records["lif"].voltage.ravel()) == [0.5, 1]


@pytest.mark.parametrize(
    ("path", "output", "message"),
    [
        ("input a b a lif", None, "loop without neurons.*a, b"),
        ("input lif a lif b", "a", "no path leads from b to the output, 'a'"),
        ("input lif a b", "c", "must be one of the nodes, lif, a, b, not 'c'"),
    ],
)
def test_graphs_that_cannot_run_are_refused(path, output, message):
    layers = {"lif": bs.LifLayer(), "a": bs.ReluLayer(), "b": bs.ReluLayer()}
    with pytest.raises(ValueError, match=message):
        bs.Network(layers, (1,), edges=pairwise(path.split()), output=output)


@pytest.mark.parametrize(
    ("back", "message"),
    [(bs.ReluLayer(), "needs a dense or reshape layer"), (bs.DenseLayer(np.ones((2, 3))), "3")],
)
def test_a_loop_apart_from_the_input_needs_a_shape_that_fits(back, message):
    layers, edges = {"lif": bs.LifLayer(), "back": back}, [("lif", "back"), ("back", "lif")]
    with pytest.raises(ValueError, match=f"layer 'back': .*{message}"):
        bs.Network(layers, (1,), edges=edges, output="lif")


def test_a_model_whose_delays_were_changed_is_refused(rng, tmp_path):
    recurrent(rng).network.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        del file["network/back"].attrs["delayed"]
    with pytest.raises((OSError, ValueError), match="'back': its delayed edges"):
        bs.load(tmp_path / "model.h5")


def test_inputs_that_are_not_the_declared_spikes_are_refused(rng):
    case = recurrent(rng)
    for wrong in 0.5, 2, -1, np.nan:
        inputs = case.inputs.copy()
        inputs[1, 2, 3] = wrong
        with pytest.raises(ValueError, match=r"from 0 to 1, but the one at \(1, 2, 3\)"):
            case.simulator(bs.Float()).run(inputs)
    with pytest.raises(ValueError, match="ranges for in; if the inputs are spikes"):
        bs.Simulator(case.network, bs.Fixed())
    with pytest.raises(ValueError, match="'out' takes spikes"):
        bs.Simulator(case.network, bs.Fixed(), ranges={"in": 1, "out": 1})
    with pytest.raises(ValueError, match="'lif' is scaled from its threshold"):
        bs.Simulator(case.network, bs.Fixed(), ranges={"in": 1, "lif": 1})
