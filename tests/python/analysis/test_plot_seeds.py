"""Seeds, labels and trained models in the plot of a sweep."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

import bitspike as bs
from sweep_support import other_simulator, problem


def noisy(length, seed=1):
    return bs.Stochastic(length, inputs=bs.Philox(seed))


def plotted(table):
    ax = bs.plot.accuracy(table, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def names(table):
    return [text.get_text() for text in plotted(table).get_legend().get_texts()]


def bands(ax):
    found = [each for each in ax.collections if isinstance(each, PolyCollection)]
    return [np.unique(each.get_paths()[0].vertices, axis=0) for each in found]


@pytest.mark.parametrize("through_csv", [False, True])
def test_seeds_are_one_line_in_one_band(through_csv):
    faulty = bs.Fixed(4, faults=bs.Faults(0.1))
    designs = {"noisy": [noisy(16), noisy(4)], "exact": bs.Stochastic(8), "faulty": faulty}
    table = bs.sweep(**problem(designs=designs), seeds=3)
    if through_csv:
        table = pd.read_csv(io.StringIO(table.to_csv()))
    ax = plotted(table)
    assert names(table) == ["faulty", "noisy", "exact"]
    runs = table["accuracy"].to_numpy()[[[3, 4, 5], [0, 1, 2], [7, 8, 9]]]
    mean, std = runs.mean(1), runs.std(1, ddof=1)
    assert std.all()
    line, exact = ax.containers
    assert np.allclose(line.lines[0].get_xydata().astype(float), [[4, mean[0]], [16, mean[1]]])
    assert exact.has_yerr and not line.has_yerr
    [band] = bands(ax)
    edges = [[x, mean[at] + side * std[at]] for at, x in enumerate([4, 16]) for side in (-1, 1)]
    assert np.allclose(band, edges)
    [level] = ax.patches
    heights = level.get_patch_transform().transform(level.get_path().vertices)[:, 1]
    assert np.allclose([heights.min(), heights.max()], [mean[2] - std[2], mean[2] + std[2]])
    assert np.allclose(ax.lines[0].get_ydata(), mean[2])


def test_seeds_that_are_spelt_out_and_rows_that_are_picked():
    designs = [*(noisy(4, seed) for seed in (1, 2, 3)), bs.Stochastic(4)]
    table = bs.sweep(**problem(designs=designs))
    assert names(table) == ["inputs=Philox(bits=16)", "inputs=auto"]
    [band] = bands(plotted(table))
    assert band[:, 0].min() < 4 < band[:, 0].max()
    assert np.isclose(np.ptp(band[:, 1]), 2 * np.std(table["accuracy"][:3], ddof=1))
    assert not bands(plotted(table[:1]))


def test_a_label_is_one_curve_unless_its_lengths_repeat():
    designs = {
        "mixed": [bs.Stochastic(4), bs.Stochastic(8, adder="or")],
        "two": [bs.Stochastic(4), bs.Stochastic(4, adder="or"), bs.Fixed(4)],
    }
    found = names(bs.sweep(**problem(designs=designs)))
    assert found == ["two, Fixed(bits=4)", "mixed", "two, adder=Exact()", "two, adder=Or()"]


def test_labels_stay_text():
    designs = {"_a": bs.Stochastic(4), r"$\nonsense{$": bs.Stochastic(8), "_b": bs.Float()}
    found = [
        name.lstrip("\N{ZERO WIDTH SPACE}") for name in names(bs.sweep(**problem(designs=designs)))
    ]
    assert found == ["_b", "_a", r"\$\nonsense{\$"]


def test_own_models_are_apart_from_the_sweeps_network():
    designs = [bs.Stochastic(4), bs.Stochastic(8)]
    own = [other_simulator(design, step) for design, step in zip(designs, (13, 17), strict=True)]
    assert names(bs.sweep(**problem(designs=designs + own))) == ["Stochastic", "own model"]
    table = bs.sweep(**problem(designs=[own[0], other_simulator(designs[0], 17)], calibration=None))
    assert names(table) == table["model"].tolist()


def test_tuned_and_untuned_tables_can_be_joined():
    table = bs.sweep(**problem(designs=[noisy(4), noisy(8)]), seeds=2)
    joined = pd.concat([table, table.assign(tuned=True)])
    assert names(joined) == ["Stochastic", "tuned"] and len(bands(plotted(joined))) == 2
