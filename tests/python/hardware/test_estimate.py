import gzip
import shutil
from dataclasses import fields, replace
from importlib.resources import files

import numpy as np
import pytest

import bitspike as bs
from bitspike.hardware import Costs, estimate
from bitspike.hardware._costs.formulas import FORMULAS
from random_hardware import hardware_case
from tiny_library import LIBRARY

pytest.importorskip("pandas")

FREE = Costs(**{each.name: 0 for each in fields(Costs)})
SWITCHING = replace(Costs(), flip_flop_clock_energy=0, bit_read_energy=0, bit_write_energy=0)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def small(design, rng, samples=2):
    if design == "spiking":
        layers = [bs.DenseLayer(rng.normal(size=(4, 6))), bs.LifLayer(0.75)]
        spikes = rng.integers(2, size=(samples, 5, 6))
        return bs.Simulator(bs.Network(layers, 6), bs.Fixed(6), spikes, input_spikes=1), spikes
    layers = [
        bs.ConvLayer(rng.normal(size=(2, 1, 2, 2))),
        bs.ReluLayer(),
        bs.MaxPoolLayer(2),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.normal(size=(3, 8))),
    ]
    images = rng.random((samples, 1, 5, 5))
    return bs.Simulator(bs.Network(layers, (1, 5, 5)), design, images), images


DESIGNS = [bs.Stochastic(16), bs.Stochastic(16, streaming=True), bs.Fixed(4), "spiking"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_bipolar_streams_that_are_padded(rng):
    network = bs.Network([bs.ConvLayer(rng.normal(size=(2, 1, 3, 3)), pads=1)], (1, 4, 4))
    images = rng.random((2, 1, 4, 4))
    simulator = bs.Simulator(network, bs.Stochastic.ugemm(8, streaming=True), images)
    assert estimate(simulator, images, costs=SWITCHING).energy.sum() > 0


def test_one_sample_needs_a_batch_axis(rng):
    simulator, images = small(bs.Fixed(4), rng)
    with pytest.raises(ValueError, match=r"batch axis.*\(1, 5, 5\)"):
        estimate(simulator, images[0])


def test_every_module_has_a_formula():
    names = [each.name for each in (files("bitspike.hardware") / "verilog").iterdir()]
    modules = {name.removeprefix("bitspike_")[:-2] for name in names if name.endswith(".v")}
    assert modules == set(FORMULAS)


def test_the_table_has_a_row_for_each_layer_with_hardware(rng):
    simulator, images = small(bs.Stochastic(16), rng)
    table = estimate(simulator, images, parallelism={"conv1": (2, 4), "dense1": (3, 2)})
    assert table.multipliers.to_dict() == {"conv1": 8, "maxpool1": 0, "dense1": 6}
    assert list(table) == [
        *["cycles", "multipliers", "gates", "flip_flops", "memory_bits"],
        *["logic_area", "memory_area", "area", "energy"],
    ]
    assert table.cycles["conv1"] == 4 * 4 * 16 == table.attrs["interval"]
    assert table.attrs["costs"] == Costs()
    assert table.equals(
        estimate(simulator, images, parallelism={"conv1": (2, 4), "dense1": (3, 2)})
    )


@needs("iverilog")
@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_times_are_those_of_the_verilog(design, rng, tmp_path):
    simulator, samples = small(design, rng, 5)
    times = estimate(simulator, samples).attrs
    bs.hardware.write_verilog(simulator, tmp_path)
    one, four, five = (
        bs.hardware.cosimulate(simulator, tmp_path, samples[:count], tool="icarus").cycles
        for count in (1, 4, 5)
    )
    assert (times["latency"], times["interval"]) == (one, five - four)


@needs("yosys")
def test_sizes_are_those_that_yosys_finds(rng, tmp_path, outside_data):
    samples = rng.normal(size=(2, 12))
    network = bs.Network([bs.DenseLayer(rng.normal(size=(4, 12)))], 12)
    simulator = bs.Simulator(network, bs.Stochastic(32), samples)
    bs.hardware.write_verilog(simulator, tmp_path, cycles=100)
    liberty = outside_data / "cells/sky130hd_tt.lib.gz"
    found = bs.hardware.synthesize(tmp_path, liberty=liberty, timing=False).total
    sums = estimate(simulator, samples, cycles=100).sum()
    assert sums.memory_bits == found.memory_bits
    assert sums.flip_flops == pytest.approx(found.flip_flops, rel=0.1)
    assert sums.logic_area == pytest.approx(found.area, rel=0.15)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_whatever_can_be_built_has_costs(seed):
    case = hardware_case(seed)
    table = estimate(case.simulator, case.samples, **case.options)
    assert np.isfinite(table).all(axis=None) and (table >= 0).all(axis=None)
    assert (table.sum() > 0).all()


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_sparse_inputs_cost_less_energy_and_the_same_area(design, rng):
    simulator, samples = small(design, rng, 16)
    sparse = samples * (rng.random(samples.shape) < 0.1)
    few, many = (estimate(simulator, own, costs=SWITCHING).sum() for own in (sparse, samples))
    assert few.energy < 0.9 * many.energy
    assert few.area == many.area


def test_a_sequence_costs_by_its_steps(rng):
    simulator, spikes = small("spiking", rng)
    short, long = (estimate(simulator, np.tile(spikes, (1, times, 1))) for times in (8, 16))
    assert long.cycles.equals(2 * short.cycles)
    assert long.energy.sum() == pytest.approx(2 * short.energy.sum(), rel=0.1)


def test_each_unit_cost_prices_its_own_count(rng):
    simulator, images = small(bs.Fixed(4), rng)
    tables = {
        each.name: estimate(simulator, images, costs=replace(FREE, **{each.name: 1}))
        for each in fields(Costs)
    }
    usual = estimate(simulator, images)
    assert (tables["gate_area"].logic_area == usual.gates).all()
    assert (tables["flip_flop_area"].logic_area == usual.flip_flops).all()
    assert (tables["memory_bit_area"].memory_area == usual.memory_bits).all()
    clocks = usual.flip_flops * usual.attrs["interval"]
    assert (tables["flip_flop_clock_energy"].energy == clocks).all()
    # The pool's lines take each of the 2 x 4 x 4 levels once, without its sign.
    assert tables["bit_write_energy"].energy["maxpool1"] == 32 * 3
    assert tables["bit_read_energy"].energy["maxpool1"] == 32 * 3
    for name, table in tables.items():
        assert (table.area.sum() > 0, table.energy.sum() > 0) == ("area" in name, "energy" in name)


def test_options_change_the_hardware(rng):
    simulator, images = small(bs.Stochastic(16), rng)
    usual, slow, loaded = (
        estimate(simulator, images, **options)
        for options in ({}, {"cycles": 5000}, {"load_weights": True})
    )
    assert usual.attrs["interval"] < slow.attrs["interval"] <= 5000
    assert slow.gates.sum() < usual.gates.sum() < loaded.gates.sum()


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (bs.Float(), {}),
        (bs.Stochastic(16, inputs=bs.Philox(0)), {}),
        (bs.Fixed(4), {"cycles": 1}),
        (bs.Fixed(4), {"parallelism": {"relu1": (1, 1)}}),
        (bs.Fixed(4), {"load_weights": "yes"}),
    ],
)
def test_it_refuses_what_write_verilog_refuses(design, options, rng, tmp_path):
    simulator, images = small(design, rng)
    with pytest.raises((ValueError, TypeError)) as written:
        bs.hardware.write_verilog(simulator, tmp_path, **options)
    with pytest.raises(written.type) as estimated:
        estimate(simulator, images, **options)
    assert str(estimated.value) == str(written.value)


def test_bad_samples_and_costs(rng):
    simulator, images = small(bs.Stochastic(16), rng)
    with pytest.raises(ValueError, match="at least one sample"):
        estimate(simulator, images[:0])
    with pytest.raises(ValueError, match=r"must have shape \(batch, 1, 5, 5\)"):
        estimate(simulator, images[..., :4])
    with pytest.raises(ValueError, match="must be numbers, not Streams"):
        estimate(simulator, bs.encode(images, 16))
    with pytest.raises(TypeError, match="costs must be a Costs"):
        estimate(simulator, images, costs={"gate_area": 1})
    for value in -1, np.nan, np.inf:
        with pytest.raises(ValueError, match="gate_area must be finite and at least 0"):
            Costs(gate_area=value)
    with pytest.raises(TypeError, match="bit_read_energy"):
        Costs(bit_read_energy="1 pJ")


def test_the_default_costs_are_those_of_sky130(outside_data):
    assert Costs.from_liberty(outside_data / "cells/sky130hd_tt.lib.gz") == Costs()


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_costs_of_another_library(packed, tmp_path):
    (tmp_path / "cells").write_bytes(packed(LIBRARY.encode()))
    costs = Costs.from_liberty(tmp_path / "cells")
    assert (costs.gate_area, costs.flip_flop_area) == (1.5, 9)
    # A toggle takes 2 fJ for each fF, and two inputs of the NAND are 4 fF.
    assert costs.gate_toggle_energy * 1e15 == pytest.approx((6 + 4) / 2 + 2 * 4)
    assert costs.flip_flop_clock_energy * 1e15 == pytest.approx(2 * (7 + 2 * 2))
    assert costs.flip_flop_toggle_energy * 1e15 == pytest.approx(2 * (4 + 1))
    in_gates = Costs().memory_bit_area / Costs().gate_area
    assert costs.memory_bit_area == pytest.approx(1.5 * in_gates, rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(A B)'", "A B", "no two-input NAND"),
        ('next_state : "D"', 'next_state : "!D"', "no plain D flip-flop"),
        ("nom_voltage : 2.0;", "", "no nom_voltage"),
        ("cell", "sell", "not a Liberty file"),
    ],
)
def test_a_library_that_lacks_something(old, new, message, tmp_path):
    (tmp_path / "cells.lib").write_text(LIBRARY.replace(old, new))
    with pytest.raises(OSError, match=message):
        Costs.from_liberty(tmp_path / "cells.lib")
