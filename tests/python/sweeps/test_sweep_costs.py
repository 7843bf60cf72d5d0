"""A sweep's columns of costs, and their plot."""

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure

import bitspike as bs

DESIGNS = [bs.Float(), bs.Fixed(4), bs.Stochastic(8), bs.Stochastic(8, inputs=bs.Philox(0))]


@pytest.fixture
def job(rng):
    layers = [
        bs.DenseLayer(rng.normal(size=(6, 9))),
        bs.ReluLayer(),
        bs.DenseLayer(rng.normal(size=(3, 6))),
    ]
    x = rng.random((40, 9), np.float32)
    return bs.Network(layers, 9), x, rng.integers(3, size=40)


def test_the_columns_are_the_totals_of_estimate(job, tmp_path):
    network, x, labels = job
    plain = bs.sweep(network, DESIGNS, x, labels, x, store=tmp_path)
    assert "energy" not in plain
    # Every block is in the store by now.
    table = bs.sweep(network, DESIGNS, x, labels, x, store=tmp_path, estimate={"cycles": 500})
    pandas.testing.assert_frame_equal(table[plain.columns], plain)
    for row in 1, 2:
        own = bs.hardware.estimate(bs.Simulator(network, DESIGNS[row], x), x[:16], cycles=500)
        assert table.cycles[row] == own.attrs["interval"] <= 500
        assert table.latency[row] == own.attrs["latency"]
        for name in own.columns.drop("cycles"):
            assert table[name][row] == pytest.approx(own[name].sum(), abs=0)
    assert table.energy.isna().tolist() == table.hardware_error.notna().tolist() == [1, 0, 0, 1]
    assert "Philox" in table.hardware_error[3]


def test_a_tuned_design_is_priced_as_it_was_tuned(job):
    network, x, labels = job
    design = bs.Stochastic(16, adder="or")
    table = bs.sweep(network, [design], x, labels, x, tune=True, estimate=True)
    right = bs.hardware.estimate(bs.tune(network, design, x), x[:16])
    assert table.energy[0] == pytest.approx(right.energy.sum(), abs=0)


def test_a_wrong_option_is_refused_before_the_sweep(job):
    network, x, labels = job
    with pytest.raises(ValueError, match=r"estimate can have cycles, .*not 'budget'"):
        bs.sweep(network, DESIGNS, x, labels, x, estimate={"budget": 1})
    with pytest.raises(TypeError, match="estimate"):
        bs.sweep(network, DESIGNS, x, labels, x, estimate=500)
    for name, wrong in ("cycles", 1e4), ("cycles", 0), ("costs", "sky130"), ("parallelism", 8):
        with pytest.raises((TypeError, ValueError), match=f"{name} must be"):
            bs.sweep(network, DESIGNS, x, labels, x, estimate={name: wrong})


def test_the_front_has_the_designs_that_none_beats(job):
    network, x, labels = job
    designs = [*DESIGNS, bs.Stochastic(16), bs.Stochastic(32), bs.Stochastic(64)]
    table = bs.sweep(network, designs, x, labels, x, estimate=True)
    table["accuracy"] = [0.99, 0.5, 0.6, 0.9, 0.55, 0.8, 0.7]
    table["area"] = np.array([np.nan, 2, 1, np.nan, 3, 4, 5]) * 1e6
    ax = bs.plot.pareto(table.astype({"length": float}), "area", ax=Figure().subplots())
    assert "64" in [text.get_text() for text in ax.texts]
    lines = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert lines["Pareto front"] == [[1, 0.6], [4, 0.8], [5, 0.8]]
    assert lines["Stochastic"] == [[1, 0.6], [3, 0.55], [4, 0.8], [5, 0.7]]
    assert lines["Float()"][0][1] == 0.99
    assert ax.get_legend().get_title().get_text() == "1 failed or not built\nnumbers: length"
    bars = {
        x: [low, high] for each in ax.collections for (x, low), (_, high) in each.get_segments()
    }
    assert bars[5] == table[["accuracy_low", "accuracy_high"]].iloc[-1].tolist()

    with pytest.raises(ValueError, match=r"estimate=True.*lacks energy"):
        bs.plot.pareto(table.drop(columns="energy"))
    with pytest.raises(ValueError, match="cost must be one of"):
        bs.plot.pareto(table, "power")
    with pytest.raises(ValueError, match="no design"):
        bs.plot.pareto(table[:1])
