"""An option that is given to a layer by name takes effect there, or is refused."""

from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs

X = np.random.default_rng(1).random((3, 16, 4))
FAULTS = bs.Faults(0.25, on="stored_weights")
HIDDEN = bs.DenseLayer(np.random.default_rng(2).random((4, 4)))
SPIKING = bs.Network([HIDDEN, bs.LifLayer(0.5), HIDDEN, bs.LifLayer(0.5, None)], 4)
CHAIN = bs.Network([HIDDEN, bs.ReluLayer(), HIDDEN], 4)
STREAMING = bs.Stochastic(16, streaming=True)
PLAIN = bs.Stochastic(16)


def simulator(base, layer, own):
    network, x = (CHAIN, X[0]) if base == STREAMING else (SPIKING, X)
    return bs.Simulator(network, replace(base, layers={layer: own}), x, "cpu")


@pytest.mark.parametrize(
    ("usual", "option", "value"),
    [
        (PLAIN, "faults", FAULTS),
        (PLAIN, "adder", "or"),
        (PLAIN, "adder", bs.adders.Exact(8)),
        (PLAIN, "coding", "bipolar"),
        (PLAIN, "multiplier", "conditional"),
        (PLAIN, "input_levels", bs.Levels(rounding="floor")),
        (PLAIN, "weight_levels", bs.Levels(top="2^n-1")),
        (bs.Fixed(), "faults", FAULTS),
        (bs.Fixed(), "accumulator_bits", 12),
    ],
)
def test_neurons_refuse_the_options_of_synapses(usual, option, value):
    with pytest.raises(ValueError, match=f"'lif1': neurons .* no use for {option}"):
        simulator(usual, "lif1", replace(usual, **{option: value}))


@pytest.mark.parametrize(("base", "fed"), [(PLAIN, "spikes"), (STREAMING, "streams")])
@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("inputs", bs.Philox(1)),
        ("input_levels", bs.Levels(rounding="ceil")),
        ("input_levels", bs.Levels(top="2^n-1")),
    ],
)
def test_only_a_layer_that_encodes_takes_the_options_for_that(base, fed, option, value):
    own = replace(base, **{option: value})
    with pytest.raises(ValueError, match=f"'dense2': it takes {fed}.* no use for {option}"):
        simulator(base, "dense2", own)
    x = X[0] if base.streaming else X
    first = (simulator(base, "dense1", each).run(x, record="dense1") for each in (own, base))
    assert not np.array_equal(*(result.records["dense1"].bits for result in first))


def test_a_scale_concerns_streams_but_not_spikes():
    unscaled = bs.Levels(scale="none")
    own = replace(STREAMING, input_levels=unscaled)
    assert list(simulator(STREAMING, "dense2", own).ranges) == ["dense1"]
    with pytest.raises(ValueError, match="no use for input_levels"):
        simulator(PLAIN, "dense2", replace(PLAIN, input_levels=unscaled))


@pytest.mark.parametrize("base", [bs.Fixed(), PLAIN, STREAMING], ids=repr)
def test_spikes_and_passed_streams_take_no_faults(base):
    with pytest.raises(ValueError, match=r"'dense2'.*faults (can )?only"):
        simulator(base, "dense2", replace(base, faults=bs.Faults(0.1, on="inputs")))


@pytest.mark.parametrize("layer", ["lif1", "dense2"])
def test_what_only_repeats_the_design_of_the_network_is_no_request(layer, tmp_path):
    base = bs.Stochastic(16, inputs=bs.Philox(1), faults=FAULTS)
    tested = simulator(base, layer, replace(base, length=8, state_bits=12))
    tested.run(X, trace=tmp_path / "run.h5")
    assert bs.verify(tmp_path / "run.h5", "cpu").ok
    assert list(bs.diagnose(tested, X).index) == SPIKING.names
    found = bs.find_lengths(tested, X, [0] * 3, check_inputs=X[:2], check_labels=[0] * 2, loss=0.9)
    assert found.work < 1


@pytest.mark.parametrize("own", [bs.Fixed(), bs.Stochastic(8), bs.Float()], ids=repr)
def test_a_trace_gives_back_a_design_that_is_accepted(own, tmp_path):
    base = bs.Stochastic(16, inputs=bs.Philox(1), faults=FAULTS)
    expected = simulator(base, "dense1", own).run(X, trace=tmp_path / "run.h5").outputs
    again = bs.Trace(tmp_path / "run.h5").simulator("cpu")
    assert np.array_equal(again.run(X).outputs, expected)
    bs.assert_replays(tmp_path / "run.h5", again)


def test_a_range_is_refused_where_the_design_puts_the_point():
    ranges = {"dense1": 1, "lif2": 4}
    assert bs.Simulator(SPIKING, bs.Fixed(), ranges=ranges).ranges == ranges
    assert bs.Simulator(SPIKING, bs.Float(), ranges=ranges).ranges == {}
    with pytest.raises(ValueError, match=r"state_fraction_bits.* 'lif2'.* no use for a range"):
        bs.Simulator(SPIKING, bs.Fixed(state_fraction_bits=8), ranges=ranges)
