"""An option of a design takes effect, or is named in one warning."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.random.default_rng(1).random((3, 16, 4))
FAULTS = bs.Faults(0.25, on="stored_weights")
HIDDEN = bs.DenseLayer(np.random.default_rng(2).random((4, 4)))
SPIKING = bs.Network([HIDDEN, bs.LifLayer(0.5), HIDDEN, bs.LifLayer(0.5, None)], 4)
CHAIN = bs.Network([HIDDEN, bs.ReluLayer(), HIDDEN], 4)
STREAMING = bs.Stochastic(16, streaming=True)
PLAIN = bs.Stochastic(16)
SETTINGS = {
    "no neurons": (CHAIN, X[0], None),
    "numbers": (SPIKING, X, None),
    "spikes": (SPIKING, np.rint(X), 1),
}


def build(setting, design):
    network, x, spikes = SETTINGS[setting]
    return bs.Simulator(network, design, x, "cpu", input_spikes=spikes)


def outputs(setting, simulator, **options):
    return simulator.run(SETTINGS[setting][1], **options).outputs


def warned_once(setting, design, message):
    with pytest.warns(UserWarning, match=message) as heard:
        simulator = build(setting, design)
        outputs(setting, simulator)
    assert [each.filename for each in heard] == [__file__]
    return simulator


def assert_idle(setting, design, without, message):
    found = outputs(setting, warned_once(setting, design, message))
    assert_same_bits(found, outputs(setting, build(setting, without)))


def running_on(generator, length):
    """The design whose inputs' generator does not restart, and the one where it does."""
    return [bs.Stochastic(length, inputs=replace(generator, restart=r)) for r in (False, True)]


@pytest.mark.parametrize(
    ("generator", "length"),
    [(bs.Sobol(), 16), (bs.Lfsr(4), 32), (bs.Lfsr(4, with_zero=False), 15), (bs.Ramp(), 10)],
    ids=repr,
)
def test_running_on_is_idle_at_whole_periods(generator, length):
    assert_idle("no neurons", *running_on(generator, length), "no use for restart=False")


@pytest.mark.parametrize(
    ("generator", "length"),
    [(bs.Sobol(), 12), (bs.Lfsr(5), 16), (bs.Lfsr(4, with_zero=False), 16)],
    ids=repr,
)
def test_running_on_takes_effect_at_other_lengths(generator, length):
    found = (outputs("no neurons", build("no neurons", d)) for d in running_on(generator, length))
    assert not np.array_equal(*found)


# Where an option is idle, where it is not, a design and the option.
OPTIONS = [
    ("no neurons", "numbers", PLAIN, "state_bits", 12),
    ("no neurons", "numbers", bs.Fixed(), "state_bits", 12),
    ("no neurons", "numbers", bs.Fixed(), "state_fraction_bits", 7),
    ("no neurons", "numbers", bs.Fixed(), "state_swing_bits", 7),
    ("no neurons", "numbers", bs.Fixed(), "state_rounding", "floor"),
    ("spikes", "numbers", PLAIN, "inputs", bs.Philox(1)),
    ("spikes", "numbers", PLAIN, "input_levels", bs.Levels("floor")),
    ("spikes", "numbers", PLAIN, "input_levels", bs.Levels(grid_bits=2)),
    ("spikes", "numbers", bs.Fixed(), "activation_bits", 2),
]


@pytest.mark.parametrize(("idle_in", "used_in", "usual", "option", "value"), OPTIONS, ids=str)
def test_an_option_is_warned_of_only_where_it_changes_nothing(
    idle_in, used_in, usual, option, value
):
    design = replace(usual, **{option: value})
    assert_idle(idle_in, design, usual, f"^this network has no use for {option}, which is for")
    assert not np.array_equal(*(outputs(used_in, build(used_in, d)) for d in (design, usual)))


def test_layers_that_stream_have_a_use_for_state_bits():
    designs = STREAMING, replace(STREAMING, state_bits=4)
    assert not np.array_equal(*(outputs("no neurons", build("no neurons", d)) for d in designs))


def test_one_warning_names_all_idle_options():
    own = {"lif1": bs.Fixed(accumulator_bits=12)}
    design = replace(PLAIN, inputs=bs.Ramp(), input_levels=bs.Levels("ceil"), layers=own)
    message = "^layer 'lif1' .* accumulator_bits.*; this .* for inputs.*; this .* for input_levels"
    assert_idle("spikes", design, replace(PLAIN, layers={"lif1": bs.Fixed()}), message)


@pytest.mark.parametrize(
    ("usual", "option", "value"),
    [
        (PLAIN, "faults", FAULTS),
        (PLAIN, "adder", "or"),
        (PLAIN, "adder", bs.adders.Or(n=2)),
        (PLAIN, "adder", bs.adders.Exact(8)),
        (PLAIN, "coding", "bipolar"),
        (PLAIN, "multiplier", "conditional"),
        (PLAIN, "weights", bs.Ramp()),
        (PLAIN, "input_levels", bs.Levels(rounding="floor")),
        (PLAIN, "weight_levels", bs.Levels(top="2^n-1")),
        (bs.Fixed(), "faults", FAULTS),
        (bs.Fixed(), "accumulator_bits", 12),
        (bs.Fixed(), "weight_bits", 3),
    ],
)
def test_neurons_have_no_use_for_the_options_of_synapses(usual, option, value):
    design = replace(usual, layers={"lif1": replace(usual, **{option: value})})
    assert_idle("numbers", design, usual, f"^layer 'lif1' has no use for {option},")


@pytest.mark.parametrize(("base", "setting"), [(PLAIN, "numbers"), (STREAMING, "no neurons")])
@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("inputs", bs.Philox(1)),
        ("input_levels", bs.Levels(rounding="ceil")),
        ("input_levels", bs.Levels(top="2^n-1")),
    ],
)
def test_only_a_layer_that_encodes_has_a_use_for_the_options_for_that(base, setting, option, value):
    own = replace(base, **{option: value})
    message = f"^layer 'dense2' has no use for {option}, .* not spikes or streams$"
    assert_idle(setting, replace(base, layers={"dense2": own}), base, message)
    first = (build(setting, replace(base, layers={"dense1": each})) for each in (own, base))
    results = (each.run(SETTINGS[setting][1], record="dense1") for each in first)
    assert not np.array_equal(*(result.records["dense1"].bits for result in results))


def test_a_scale_concerns_streams_but_not_spikes():
    def unscaled(base):
        return replace(base, layers={"dense2": replace(base, input_levels=bs.Levels(scale="none"))})

    assert list(build("no neurons", unscaled(STREAMING)).ranges) == ["dense1"]
    assert_idle("numbers", unscaled(PLAIN), PLAIN, "no use for the scale of input_levels")


@pytest.mark.parametrize("base", [bs.Fixed(), PLAIN], ids=repr)
def test_spikes_take_no_faults(base):
    own = replace(base, faults=bs.Faults(0.1, on="inputs"))
    with pytest.raises(ValueError, match=r"'dense2'.*faults (can )?only"):
        build("numbers", replace(base, layers={"dense2": own}))


def assert_tools_are_silent(setting, simulator, folder):
    x, trace = SETTINGS[setting][1], folder / "run.h5"
    with warnings.catch_warnings(record=True, action="always") as heard:
        expected = outputs(setting, simulator, trace=trace)
        for again in bs.Trace(trace).simulator("cpu"), pickle.loads(pickle.dumps(simulator)):
            assert_same_bits(outputs(setting, again), expected)
            bs.assert_replays(trace, again)
        assert bs.verify(trace, "cpu").ok
        bs.hardware.write_vectors(trace, "dense2", folder / "vectors")
        bs.hardware.write_vcd(trace, "dense1", folder / "waves.vcd")
        assert list(bs.diagnose(simulator, x).index) == [
            name for name in simulator.network.names if name != "relu1"
        ]
        if isinstance(simulator.design, bs.Stochastic):
            checks = {"check_inputs": x[:2], "check_labels": [0] * 2}
            bs.find_lengths(simulator, x, [0] * len(x), **checks, loss=0.9)
    assert [str(each.message) for each in heard] == []


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("design", [bs.Fixed(), PLAIN, bs.Stochastic(12, faults=FAULTS)], ids=str)
def test_what_the_library_filled_in_is_never_warned_of(setting, design, tmp_path):
    assert_tools_are_silent(setting, build(setting, design), tmp_path)


@pytest.mark.parametrize(
    "design",
    [
        STREAMING,
        bs.Stochastic(16, adder="or"),
        bs.Stochastic.geo(16),
        bs.Stochastic.ugemm(16),
        bs.Stochastic(16, inputs=bs.Lfsr(5, restart=False)),
        bs.Stochastic(16, layers={"dense1": bs.Fixed()}),
    ],
    ids=str,
)
def test_nor_are_other_designs_without_neurons(design, tmp_path):
    assert_tools_are_silent("no neurons", build("no neurons", design), tmp_path)


@pytest.mark.parametrize(("setting", "_", "usual", "option", "value"), OPTIONS, ids=str)
def test_the_warning_is_not_repeated(setting, _, usual, option, value, tmp_path):
    simulator = warned_once(setting, replace(usual, **{option: value}), option)
    assert_tools_are_silent(setting, simulator, tmp_path)


@pytest.mark.parametrize("layer", ["lif1", "dense2"])
def test_what_only_repeats_the_design_of_the_network_is_no_request(layer, tmp_path):
    base = bs.Stochastic(16, inputs=bs.Philox(1), faults=FAULTS)
    tested = build("numbers", replace(base, layers={layer: replace(base, length=8)}))
    assert_tools_are_silent("numbers", tested, tmp_path)
    found = bs.find_lengths(tested, X, [0] * 3, check_inputs=X[:2], check_labels=[0] * 2, loss=0.9)
    assert found.work < 1
    bs.Simulator(SPIKING, found.design, ranges=found.ranges)


@pytest.mark.parametrize("own", [bs.Fixed(), bs.Stochastic(8), bs.Float()], ids=repr)
def test_a_trace_leaves_out_what_its_layers_only_inherited(own, tmp_path):
    design = bs.Stochastic(16, inputs=bs.Philox(1), faults=FAULTS, layers={"dense1": own})
    with warnings.catch_warnings(action="ignore"):
        simulator = build("numbers", design)
    assert_tools_are_silent("numbers", simulator, tmp_path)


def test_a_range_is_refused_where_the_design_puts_the_point():
    ranges = {"dense1": 1, "lif2": 4}
    assert bs.Simulator(SPIKING, bs.Fixed(), ranges=ranges).ranges == ranges
    assert bs.Simulator(SPIKING, bs.Float(), ranges=ranges).ranges == {}
    with pytest.raises(ValueError, match=r"state_fraction_bits.* 'lif2'.* no use for a range"):
        bs.Simulator(SPIKING, bs.Fixed(state_fraction_bits=8), ranges=ranges)


def test_a_range_rule_without_calibration_is_named(tmp_path):
    network, x = bs.Network([bs.DenseLayer([[1]])], (1,)), np.ones((1, 1))
    given = {"ranges": {"dense1": 1}, "range_rule": "max"}
    with pytest.warns(UserWarning, match="no use for range_rule, which is for calibration"):
        simulator = bs.Simulator(network, bs.Fixed(), **given)
    with pytest.warns(UserWarning, match="the sweep has no use for range_rule") as heard:
        bs.sweep(network, [bs.Fixed()], x, [0], progress=False, **given)
    assert len(heard) == 1
    with warnings.catch_warnings(action="error"):
        bs.Simulator(network, bs.Fixed(), x, range_rule="max")
        pickle.loads(pickle.dumps(simulator)).run(x, trace=tmp_path / "run.h5")
        bs.Trace(tmp_path / "run.h5").simulator()
