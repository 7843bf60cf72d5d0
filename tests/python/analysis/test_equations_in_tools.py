"""Networks of neurons that are equations, through the tools that take any network."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import bitspike as bs
from bitspike._cli import trace_plots
from bitspike._cli.main import main
from bitspike._diagnosis import reference

LIF = bs.LifLayer(0.75)
WRITTEN = bs.NeuronLayer("v = 0.75 * v + x", "v > 1", "v = 0", state={"v": 0})
JOINED = replace(WRITTEN, update="v = 0.75 * v + (ahead + back)", inputs=["ahead", "back"])
NOISY = replace(WRITTEN, update="v = 0.75 * v + x + normal()")
EDGES = [("input", "in"), ("in", "cell"), ("cell", "back"), ("back", "cell"), ("cell", "out")]


def looped(cell):
    rng = np.random.default_rng(0)
    layers = {
        "in": bs.DenseLayer(rng.uniform(0, 0.4, (6, 5))),
        "cell": cell,
        "back": bs.DenseLayer(rng.uniform(0, 0.1, (6, 6))),
        "out": bs.DenseLayer(rng.normal(size=(3, 6))),
    }
    return bs.Network(layers, (5,), edges=EDGES)


def built(cell, design=None, calibration=None):
    return bs.Simulator(looped(cell), design or bs.Float(), calibration, "cpu")


@pytest.fixture
def samples(rng):
    return rng.random((12, 20, 5), np.float32)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_diagnose_gives_each_input_its_own_edge(samples):
    cell = bs.NeuronLayer(output="a + 10 * b", inputs=["a", "b"], formats={"b": (8, 0.25)})
    layers = {"half": bs.ElementwiseLayer("multiply", 0.5), "cell": cell}
    edges = [("input", "half"), ("input", "cell"), ("half", "cell")]
    sim = bs.Simulator(
        bs.Network(layers, (5,), edges=edges), bs.Fixed(), device="cpu", ranges={"cell": 1}
    )
    wanted, found = (6 * samples).mean(1), (samples + 2.5 * np.rint(2 * samples)).mean(1)
    error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
    assert bs.diagnose(sim, samples).own_error["cell"] == pytest.approx(error, rel=1e-3)


def test_diagnose_does_not_take_noise_for_error(samples, monkeypatch):
    monkeypatch.setattr(reference, "_BATCH_ELEMENTS", 2000)
    row = bs.diagnose(built(NOISY, bs.Fixed(16), samples), samples).loc["cell"]
    assert row.own_error < 0.01 and row.error_so_far < 0.01


@pytest.mark.parametrize("cell", [WRITTEN, JOINED], ids=["one input", "two"])
def test_a_lif_learns_and_counts_as_a_lif_layer_does(cell, samples):
    ours, theirs = (bs.learn(looped(each), samples > 0.5, device="cpu") for each in (cell, LIF))
    for name in "in", "back":
        assert (ours.layers[name].weights != looped(cell).layers[name].weights).any()
        np.testing.assert_array_equal(ours.layers[name].weights, theirs.layers[name].weights)
    for count in bs.spikes.neurobench, bs.spikes.synaptic_operations:
        assert str(count(built(cell), samples)) == str(count(built(LIF), samples))


def test_a_footprint_has_the_widths_of_the_variables(samples):
    def footprint(cell):
        network = bs.Network([bs.DenseLayer(np.ones((8, 5))), cell], (5,))
        return bs.spikes.neurobench(bs.Simulator(network, bs.Fixed(), samples), samples).footprint

    without_state = footprint(bs.NeuronLayer(output="x"))
    assert footprint(replace(WRITTEN, formats={"v": (12, 2**-8)})) == without_state + 12


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("design", [bs.Fixed(3), bs.Stochastic(16)], ids=str)
def test_tuning_keeps_the_order_of_the_edges(design, samples):
    cell = replace(JOINED, update="v = 0.75 * v + ahead - back")
    tuned, wanted = bs.tune(looped(cell), design, samples, "cpu"), built(cell).run(samples).outputs
    into = [source for source, target in tuned.network.edges if target == "cell"]
    assert tuned.changes and [name.split(".")[0] for name in into] == ["in", "back"]
    errors = [
        np.square((sim.run(samples).outputs - wanted).sum(1)).mean()
        for sim in (tuned, built(cell, design, samples))
    ]
    assert errors[0] < errors[1]


def test_a_store_tells_all_equations_apart(samples, tmp_path):
    base = replace(NOISY, update="v = k * v + x + normal()", parameters={"k": np.full(6, 0.75)})
    cells = [
        base,
        replace(base, seed=1),
        replace(base, reset="v = -1"),
        replace(base, state={"v": -4}),
        replace(base, parameters={"k": np.linspace(0, 1, 6)}),
        replace(base, formats={"v": (4, 0.5)}),
    ]
    design, options = bs.Fixed(16), {"store": tmp_path / "store", "device": "cpu", "block_size": 5}
    for cell in cells:
        labels = built(cell, design, samples).run(samples).predictions
        network = pickle.loads(pickle.dumps(looped(cell)))
        assert bs.sweep(network, [design], samples, labels, samples, **options).accuracy[0] == 1
    assert len({bs._sweep.content.digest(looped(cell)) for cell in cells * 2}) == len(cells)


def test_a_state_passes_through_a_file_into_another_design(samples, tmp_path):
    built(JOINED, bs.Fixed(16), samples).run(samples[:, :7]).state.save(tmp_path / "state.h5")
    rest = built(JOINED).run(samples[:, 7:], state=bs.State.load(tmp_path / "state.h5"))
    np.testing.assert_array_equal(rest.outputs, built(JOINED).run(samples).outputs[:, 7:])


def recorded(cell, design, drive=10):
    sim = bs.Simulator(
        bs.Network({"cell": cell}, (1,)), design, device="cpu", ranges={"cell": drive}
    )
    return sim.run(np.full((1, 60, 1), drive), record="cell").records["cell"]


@pytest.mark.parametrize(("variable", "name"), [(None, "v"), ("u", "u")])
def test_a_plot_has_the_real_values_of_any_variable(variable, name, ax):
    record = recorded(bs.neurons.izhikevich(), bs.Fixed())
    values, marks = bs.plot.voltages(record, variable, ax=ax).lines
    np.testing.assert_array_equal(
        values.get_ydata(), record.variables[name].ravel() * record.scales[name]
    )
    assert ax.get_ylabel() == name
    assert marks.get_xdata().tolist() == np.flatnonzero(record.output).tolist() != []
    assert 0 < marks.get_ydata()[0] - values.get_ydata().max() < np.ptp(values.get_ydata()) / 10


def test_a_plot_names_the_variables_that_there_are(ax):
    record = recorded(bs.NeuronLayer("p += x; q = p", output="q", state={"p": 0}), bs.Float())
    with pytest.raises(ValueError, match="no voltage or v: give one of p, q"):
        bs.plot.voltages(record, ax=ax)
    with pytest.raises(ValueError, match="no variable 'w', only p, q"):
        bs.plot.voltages(record, "w", ax=ax)


def test_whole_voltages_are_not_drawn_as_spikes(ax):
    record = recorded(bs.NeuronLayer("v += x", output="v", state={"v": 0}), bs.Float())
    assert len(bs.plot.voltages(record, ax=ax).lines) == 1


def test_show_draws_each_variable_until_its_sequence_ends(samples, tmp_path, capsys, monkeypatch):
    cell = replace(bs.neurons.adaptive_lif(), formats={"a": (12, 2**-8)})
    trace, drawn, draw = tmp_path / "trace.h5", {}, bs.plot.voltages
    sim = built(cell, bs.Fixed(), samples)
    sim.run(samples[:1], durations=[9], record="cell", trace=trace)

    def watched(record, variable, **options):
        ax = draw(record, variable, **options)
        drawn[variable] = len(ax.lines[0].get_xdata())
        return ax

    monkeypatch.setattr(trace_plots.plot, "voltages", watched)
    assert main(["show", str(trace), "--plots", str(tmp_path / "plots")]) == 0
    assert drawn == {"a": 9, "v": 9}
    names = sorted(each.stem.split("-", 2)[2] for each in (tmp_path / "plots").iterdir())
    assert names == ["raster", "variable0-a", "voltages"]
    assert "a in 12 bits of 0.00390625" in capsys.readouterr().out
