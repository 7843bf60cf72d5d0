import numpy as np
import pytest
from numpy.testing import assert_array_equal
from vcd.reader import TokenKind, tokenize

import bitspike as bs
import spiking_networks
from vector_files import sequence_trace, small_trace

NAME = "1 $end /é"


def read_vcd(path):
    """By pyvcd: the outer scope, and each variable's value in each cycle, as the clock falls."""
    scopes, variables, now, cycles = [], {}, {}, []
    with path.open("rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.SCOPE:
                scopes.append(token.data.ident)
            elif token.kind is TokenKind.VAR:
                variables[token.data.id_code] = token.data
            elif token.kind is TokenKind.CHANGE_TIME:
                time = token.data
            elif token.kind.name.startswith("CHANGE_"):
                variable, value = variables[token.data.id_code], token.data.value
                if token.kind is not TokenKind.CHANGE_REAL:
                    value = int(value)
                    assert value < 2**variable.size
                now[variable.reference] = value
                if variable.reference == "clock" and not value:
                    assert time == 10 * len(cycles) + 5
                    cycles.append(dict(now))
    sizes = {each.reference: each.size for each in variables.values()}
    return scopes[0], {name: [cycle[name] for cycle in cycles] for name in sizes}, sizes


def gathered(vcd, signal, shape, kind="unsigned"):
    """(cycle, *shape, the bits if they are packed)"""
    _, waves, sizes = vcd
    names = ["_".join([signal, *map(str, at)]) for at in np.ndindex(shape)]
    values = np.array([waves[name] for name in names]).T.reshape(-1, *shape)
    width = sizes[names[0]]
    if kind == "packed":
        return values[..., None] >> np.arange(width) & 1
    return values - (values >> width - 1 << width) if kind == "signed" else values


def test_a_relu_that_sends_whole_streams(tmp_path):
    one, x = bs.DenseLayer([[1.0]]), [[0.3], [-1]]
    network = bs.Network([one, bs.ReluLayer(), one], (1,))
    simulator = bs.Simulator(network, bs.Stochastic(13, streaming=True, coding="bipolar"), x)
    sent = simulator.run(x, trace=tmp_path / "run.h5", record="relu1").records["relu1"].output
    bs.hardware.write_vcd(tmp_path / "run.h5", "relu1", tmp_path / "run.vcd")
    found = gathered(read_vcd(tmp_path / "run.vcd"), "output", (1,), "signed")
    assert_array_equal(found, sent.reshape(-1, 1))


def test_a_synapse_ticks_through_the_cycles_of_each_step(tmp_path):
    network = bs.Network([bs.DenseLayer([[0.5]]), bs.LifLayer()], (1,))
    simulator = bs.Simulator(network, bs.Stochastic(16, cycles_per_step=5), input_spikes=1)
    simulator.run(np.ones((1, 4, 1)), trace=tmp_path / "run.h5", record="dense1")
    bs.hardware.write_vcd(tmp_path / "run.h5", "dense1", tmp_path / "run.vcd")
    waves = read_vcd(tmp_path / "run.vcd")[1]
    assert_array_equal([waves["step"], waves["cycle"]], [np.arange(20) // 5, np.arange(20) % 16])


def test_a_stochastic_layer(tmp_path):
    design = bs.Stochastic(13, weights=bs.Lfsr(5, seeds=range(1, 22)))
    sim, inputs = small_trace(tmp_path / "run.h5", design, name=NAME)
    bs.hardware.write_vcd(tmp_path / "run.h5", NAME, tmp_path / "a.vcd", samples=[13, 10])
    wanted = {NAME: ["levels", "streams", "counts", "cycle_counts"]}
    (record,) = sim.run(inputs[[3, 0]], record=wanted).records.values()
    vcd = scope, waves, _ = read_vcd(tmp_path / "a.vcd")
    assert scope == "_1__end___"
    assert (waves["sample"], waves["cycle"]) == ([13] * 13 + [10] * 13, [*range(13)] * 2)
    assert_array_equal(gathered(vcd, "levels", (7,), "signed"), record.levels.repeat(13, 0))
    assert_array_equal(gathered(vcd, "counts", (3,), "signed"), record.counts.repeat(13, 0))
    assert_array_equal(gathered(vcd, "weight_seeds", (3, 7))[-1].ravel(), range(1, 22))
    streams = record.streams.bits().transpose(1, 3, 0, 2).reshape(26, 2, 7)
    assert_array_equal(gathered(vcd, "streams", (2,), "packed"), streams)
    counts = record.cycle_counts.transpose(0, 3, 2, 1).reshape(26, 2, 3)
    assert_array_equal(gathered(vcd, "cycle_counts", (2, 3)), counts)
    weights = sim.weight_streams(NAME).bits().transpose(3, 1, 0, 2)
    assert_array_equal(gathered(vcd, "weight_streams", (3, 2), "packed"), [*weights, *weights])


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(8)], ids=repr)
def test_neurons(tmp_path, rng, design):
    case = spiking_networks.two_populations(rng)
    run = case.simulator(design).run(case.inputs, record="exc", trace=tmp_path / "run.h5")
    bs.hardware.write_vcd(tmp_path / "run.h5", "exc", tmp_path / "a.vcd")
    vcd, record = read_vcd(tmp_path / "a.vcd"), run.records["exc"]
    voltage = gathered(vcd, "voltage", (7,), "signed" if design != bs.Float() else "real")
    assert_array_equal(voltage.astype(record.voltage.dtype), record.voltage.reshape(90, 7))
    assert_array_equal(gathered(vcd, "spikes", (), "packed"), record.output.reshape(90, 7))


def test_a_synapse_goes_round_its_weights_from_where_it_started(tmp_path, rng):
    case = spiking_networks.two_populations(rng)
    sim = case.simulator(bs.Stochastic(8))
    sim.run(case.inputs, state=sim.run(case.inputs[:, :3]).state, trace=tmp_path / "run.h5")
    bs.hardware.write_vcd(tmp_path / "run.h5", "in", tmp_path / "a.vcd")
    vcd = read_vcd(tmp_path / "a.vcd")
    weights = gathered(vcd, "weight_streams", (7, 2), "packed")
    products = (weights[:, :, 0] - weights[:, :, 1]) * gathered(vcd, "levels", (5,))[:, None]
    assert_array_equal(products.sum(-1), gathered(vcd, "counts", (7,), "signed"))
    assert vcd[1]["step"] == [*range(30)] * 3
    assert vcd[1]["cycle"] == [(3 + step) % 8 for step in range(30)] * 3


def test_steps_that_run_whole_streams(tmp_path):
    record = sequence_trace(tmp_path / "run.h5", bs.Stochastic(5, coding="unipolar"))
    bs.hardware.write_vcd(tmp_path / "run.h5", "mix", tmp_path / "a.vcd")
    vcd = _, waves, _ = read_vcd(tmp_path / "a.vcd")
    moments = zip(waves["sample"], waves["step"], waves["cycle"], strict=True)
    assert list(moments) == list(np.ndindex(2, 6, 5))
    counts = gathered(vcd, "cycle_counts", (3,))
    assert_array_equal(counts, record.cycle_counts.swapaxes(2, 3).reshape(60, 3))
    weights = gathered(vcd, "weight_streams", (3,), "packed")
    assert_array_equal((weights * gathered(vcd, "streams", (), "packed")[:, None]).sum(-1), counts)


def test_a_refusal_keeps_the_old_file(tmp_path):
    small_trace(tmp_path / "run.h5", bs.Stochastic(2**18))
    (tmp_path / "a.vcd").write_text("old")
    with pytest.raises(ValueError, match=r"1,310,720 cycles is past the limit of 2\^20"):
        bs.hardware.write_vcd(tmp_path / "run.h5", "mix", tmp_path / "a.vcd")
    assert (tmp_path / "a.vcd").read_text() == "old"
    with pytest.raises(OSError, match="it is the trace"):
        bs.hardware.write_vcd(tmp_path / "run.h5", "last", tmp_path / "run.h5")
