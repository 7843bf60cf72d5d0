import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import bitspike as bs

FORMULA = r"$\nonsense{$"


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax):
    ax.figure.draw_without_rendering()
    return ax


def texts(artists):
    return [each.get_text() for each in artists]


def row(design, accuracy, **columns):
    return {
        "design": repr(design),
        "arithmetic": type(design).__name__.lower(),
        "length": getattr(design, "length", None),
        "inputs": (repr(design.inputs) if design.inputs else "auto")
        if isinstance(design, bs.Stochastic)
        else None,
        "accuracy": accuracy,
        "accuracy_low": accuracy - 0.125,
        "accuracy_high": accuracy + 0.0625,
        "seconds": accuracy / 7,
        **columns,
    }


def curves(ax):
    return {each.get_label(): each.lines[0].get_xydata().tolist() for each in ax.containers}


def test_accuracy_has_a_curve_for_each_family_and_level_lines(ax):
    table = pd.DataFrame(
        [
            row(bs.Stochastic(64), 0.75),
            row(bs.Stochastic(16, inputs=bs.Philox(1)), 0.25),
            row(bs.Fixed(4), 0.625),
            row(bs.Stochastic(16), 0.5),
            row(bs.Stochastic(32), np.nan, error="too short"),
            row(bs.Float(), 0.875),
        ]
    )
    assert drawn(bs.plot.accuracy(table, ax=ax)) is ax
    assert curves(ax) == {
        "inputs=auto": [[16, 0.5], [64, 0.75]],
        "inputs=Philox(seed=1, bits=16)": [[16, 0.25]],
    }
    bars = ax.containers[0].lines[2][0].get_segments()
    assert np.array(bars)[..., 1].tolist() == [[0.375, 0.5625], [0.625, 0.8125]]
    levels = {line.get_label(): line.get_ydata()[0] for line in ax.lines[:2]}
    assert levels == {"Float()": 0.875, "Fixed(bits=4)": 0.625}
    assert ax.get_legend().get_title().get_text() == "1 failed"


def test_accuracy_of_a_real_sweep_and_its_csv(cnn, images, tmp_path):
    designs = [bs.Stochastic(n, coding=c) for c in ("split-unipolar", "bipolar") for n in (8, 64)]
    labels = bs.Simulator(cnn, bs.Float()).run(images).predictions
    table = bs.sweep(cnn, [*designs, bs.Float()], images, labels, images, top_k=2)
    table.to_csv(tmp_path / "table.csv")
    points = table[["length", "accuracy"]][:4].to_numpy(float)
    for each in (table, pd.read_csv(tmp_path / "table.csv")):
        found = curves(drawn(bs.plot.accuracy(each, ax=Figure().subplots())))
        assert list(found) == ["coding=split-unipolar", "coding=bipolar"]
        assert np.allclose(list(found.values()), points.reshape(2, 2, 2))


def test_generators_as_wide_as_the_length_are_one_family(ax):
    designs = [bs.Stochastic(2**n, inputs=bs.Lfsr(bits)) for n in (4, 5) for bits in (n, 8)]
    designs.append(bs.Stochastic(256, inputs=bs.Lfsr(8)))
    bs.plot.accuracy(pd.DataFrame([row(design, 0.5) for design in designs]), ax=ax)
    assert {label: [x for x, _ in points] for label, points in curves(ax).items()} == {
        "inputs=Lfsr(bits=log2(length), seed=1)": [16, 32],
        "inputs=Lfsr(bits=8, seed=1)": [16, 32, 256],
    }


@pytest.mark.filterwarnings("error")
def test_long_labels_leave_out_defaults_and_leave_room():
    parts = {"adder": "Exact()", "coding": "split-unipolar"}
    rows = [row(bs.Stochastic(8), 0.5, **parts)]
    rows += [
        row(bs.Stochastic(8), 0.5, adder=f"{n} " * 60, coding="c", inputs="i") for n in range(9)
    ]
    ax = drawn(bs.plot.accuracy(pd.DataFrame(rows)))
    pyplot.close(ax.figure)
    assert next(iter(curves(ax))) == "Stochastic"
    assert ax.get_position().height > 0.8
    assert ax.get_legend().get_window_extent().y0 >= 0


def test_legends_of_new_figures_hide_no_data():
    sweep = pd.DataFrame([row(bs.Float(), 0.5), row(bs.Stochastic(8), 0.5)])
    errors = pd.DataFrame({"own_error": 0.5, "error_so_far": 0.5}, ["a", "b"])
    for ax in bs.plot.accuracy(sweep), bs.plot.errors(errors):
        legend = drawn(ax).get_legend().get_window_extent()
        pyplot.close(ax.figure)
        assert ax.bbox.x1 <= legend.x0 < legend.x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize("cost", ["cycles", "energy"])
@pytest.mark.parametrize("factor", [1, 1.1, 4, 5, 30, 60, 10**4])
def test_the_labels_of_costs_do_not_overlap(cost, factor):
    costs = {8: 7_000_000, 16: 7_000_000 * factor}
    rows = [row(bs.Stochastic(n), 0.5, cycles=own, energy=own / 1e11) for n, own in costs.items()]
    ax = drawn(bs.plot.pareto(pd.DataFrame(rows), cost))
    pyplot.close(ax.figure)
    low, high = ax.get_xlim()
    shown = [each for each in ax.get_xticklabels(which="both") if each.get_text()]
    boxes = [each.get_window_extent() for each in shown if low <= each.get_position()[0] <= high]
    assert len(boxes) >= 2
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_errors_by_layer(ax):
    table = pd.DataFrame(
        {"own_error": [0.25, np.inf], "error_so_far": [0.5, 0.75]}, ["first", "n" * 1000]
    )
    drawn(bs.plot.errors(table, ax=ax))
    assert [list(bars.datavalues) for bars in ax.containers] == [[0.25, 0], [0.5, 0.75]]
    assert texts(ax.texts) == [" infinite"]
    assert [len(name) for name in texts(ax.get_yticklabels())] == [5, 40]


def test_names_are_not_formulas(ax):
    named = {FORMULA: bs.encode(0.5, 8)}
    designs = [bs.Fixed(layers={FORMULA: bs.Float()}), bs.Stochastic(8), bs.Stochastic(8)]
    sweep = pd.DataFrame([row(d, 0.5, layers=f"{FORMULA}{n}") for n, d in enumerate(designs)])
    errors = pd.DataFrame({"own_error": 0.5, "error_so_far": 0.5}, [FORMULA])
    for plot, data in [("streams", named), ("correlation", named), ("errors", errors)]:
        (label,) = drawn(getattr(bs.plot, plot)(data, ax=Figure().subplots())).get_yticklabels()
        assert label.get_text().replace(r"\$", "$") == FORMULA
    assert len(drawn(bs.plot.accuracy(sweep, ax=ax)).get_legend().texts) == 3


def test_streams_and_their_correlation(ax, rng, device):
    bits = rng.integers(2, size=(2, 3, 70))
    streams = bs.Streams.from_bits(bits).to(device)
    drawn(bs.plot.streams({"w": streams, "not": ~streams[0, 0]}, ax=ax))
    assert np.array_equal(ax.images[0].get_array(), [*bits.reshape(6, 70), 1 - bits[0, 0]])
    assert texts(ax.get_yticklabels())[-2:] == ["w[1, 2]", "not"]

    matrix = drawn(bs.plot.correlation(streams, ax=Figure().subplots())).images[0].get_array()
    each = [stream for three in streams for stream in three]
    assert np.array_equal(matrix, [[bs.scc(a, b) for b in each] for a in each])


def run_neurons(rng, design, **options):
    layers = [bs.ConvLayer(rng.random((2, 1, 2, 2)) * [[[[1]]], [[[3]]]]), bs.LifLayer(**options)]
    sim = bs.Simulator(bs.Network(layers, (1, 3, 4)), design, input_spikes=1)
    return sim.run(rng.random((3, 70, 1, 3, 4)) < 0.2, record=["conv1", "lif1"]).records


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed()])
@pytest.mark.parametrize("max_spikes", [1, 3])
def test_a_raster_marks_every_spike_of_the_sample(ax, rng, design, max_spikes):
    record = run_neurons(rng, design, max_spikes=max_spikes, reset="subtract")["lif1"]
    expected = {tuple(each) for each in np.argwhere(record.output[1].reshape(70, 12))}
    trains = bs.Streams.from_bits(np.moveaxis(record.output > 0, 1, -1))
    for source in (record, trains):
        marks = drawn(bs.plot.raster(source, row=1, ax=ax)).lines[-1].get_xydata()
        assert {tuple(each) for each in marks} == expected != set()


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(state_fraction_bits=8)])
def test_an_integrator_of_spikes_does_not_fire(ax, design):
    net = bs.Network([bs.LifLayer(1.0, None)], (1,))
    sim = bs.Simulator(net, design, input_spikes=1)
    record = sim.run([[[1], [0], [1]]], record="lif1").records["lif1"]
    assert [line.get_ydata().tolist() for line in bs.plot.voltages(record, ax=ax).lines] == [
        [1, 1, 2]
    ]
    with pytest.raises(ValueError, match="no spikes"):
        bs.plot.raster(record, ax=ax)


@pytest.mark.parametrize("options", [{}, {"max_spikes": 3, "reset": "subtract"}])
def test_voltages_are_real_values_under_their_spikes(ax, rng, options):
    record = run_neurons(rng, bs.Fixed(8), threshold=[[[1.0]], [[4.0]]], **options)["lif1"]
    drawn(bs.plot.voltages(record, row=-1, neurons=[7, 2], ax=ax))
    real = (record.voltage * record.scales["voltage"])[2].reshape(70, 12)
    for neuron, voltage, marks in zip([7, 2], ax.lines[::2], ax.lines[1::2], strict=True):
        assert np.array_equal(voltage.get_ydata(), real[:, neuron])
        assert list(marks.get_xdata()) == [
            *np.flatnonzero(record.output[2].reshape(70, 12)[:, neuron])
        ]
    assert texts(ax.get_legend().texts) == ["7", "2"]


def test_refusals_leave_no_figure_behind(rng, cnn, images):
    levels = bs.Simulator(cnn, bs.Fixed(), images).run(images, record="relu1").records["relu1"]
    records = run_neurons(rng, bs.Float())
    neurons, plot = records["lif1"], bs.plot
    many = pd.DataFrame([row(bs.Fixed(8), 0.5)] * 31)
    figures = pyplot.get_fignums()
    for call, message in [
        (lambda: plot.accuracy(many), "at most 30 curves and lines, not 31"),
        (lambda: plot.accuracy(many[:0]), "no design"),
        (lambda: plot.accuracy({}), "a DataFrame from bs.sweep"),
        (lambda: plot.errors(many), "lacks own_error, error_so_far"),
        (lambda: plot.streams(bs.encode([0, 1], 2**22)), "at most 4,194,304 bits"),
        (lambda: plot.streams(bs.encode([], 8)), "no stream"),
        (lambda: plot.streams({"a": bs.encode(1, 8), "b": bs.encode(1, 9)}), "not 8 and 9"),
        (lambda: plot.streams([0, 1]), "must be Streams"),
        (lambda: plot.streams(bs.encode(1, 8), ax=1), "ax must be"),
        (lambda: plot.correlation(bs.encode(np.ones(1025), 8)), "at most 1,024 streams"),
        (lambda: plot.raster(bs.encode([1, 1], 2**20)), "at most 1,048,576 spikes"),
        (lambda: plot.raster(neurons, row=3), "no row 3"),
        (lambda: plot.raster(records["conv1"]), "no spikes"),
        (lambda: plot.raster(levels), "no spikes"),
        (lambda: plot.raster(neurons.output), "a Record or Streams"),
        (lambda: plot.voltages(records["conv1"]), "no voltage"),
        (lambda: plot.voltages(neurons, neurons=12), "no neuron 12"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert pyplot.get_fignums() == figures


def test_matplotlib_is_imported_only_to_draw():
    code = """import sys, bitspike as bs
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
bs.plot.streams(bs.encode(1, 8, device="cpu"))"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "plotting needs the matplotlib package" in ended.stderr
