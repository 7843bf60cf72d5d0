import numpy as np
import pytest

import bitspike as bs
import spiking_networks
from vector_files import exported, small_trace


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "run.h5"
    small_trace(path, bs.Stochastic(16, weights=bs.Lfsr(4, delay=1)), record="mix")
    return path


@pytest.fixture(scope="module")
def signals(trace):
    return exported(trace, "mix", trace.parent) | {
        "real": exported(trace, "last", trace.parent / "last")["output"]
    }


@pytest.fixture
def compare(trace, tmp_path):
    def with_dump(signal, dump, layer="mix", **options):
        if isinstance(dump, str | bytes):
            text, dump = dump, tmp_path / "dump.hex"
            dump.write_bytes(text.encode() if isinstance(text, str) else text)
        return bs.hardware.compare(trace, layer, signal, dump, **options)

    return with_dump


def hex_words(values, width=8):
    return [f"{value % 2**width:0{-(-width // 4)}x}" for value in values.ravel().tolist()]


def test_each_exported_file_and_its_values_are_the_same(trace, signals, compare):
    for name in set(signals) - {"real"}:
        assert compare(name, trace.parent / f"{name}.hex"), name
        assert compare(name, signals[name]), name
    assert compare("output", trace.parent / "last" / "output.hex", "last")


@pytest.mark.parametrize("as_hex", [False, True])
@pytest.mark.parametrize("each_sample", [False, True])
def test_the_first_cycle_that_differs_is_named(signals, compare, as_hex, each_sample):
    def run(values):
        delayed = values if each_sample else values.reshape(1, -1, 2, 3)
        delayed = np.pad(delayed, [(0, 0), (3, 0), (0, 0), (0, 0)], constant_values=99)
        dump = (
            " ".join(hex_words(delayed)).replace("63", "xZ") if as_hex else delayed.reshape(-1, 6)
        )
        return compare("cycle_counts", dump, samples=[14, 12], latency=3)

    values = signals["cycle_counts"][[4, 2]]
    assert (
        run(values).message
        == "all 192 values of cycle_counts of layer 'mix' are the same in the dump"
    )
    right = values[1, 9, 1, 2]
    values[1, 9, 1, 2] = 7
    values[1, 10, 0, 0] = 7
    found = run(values)
    assert (found.ok, found.layer, found.signal) == (False, "mix", "cycle_counts")
    assert (found.sample, found.position) == (12, (9, 1, 2))
    assert (found.cycle, found.step, found.values) == (9, None, (right, 7))
    assert f"at sample 12, cycle 9, rail 1, output 2: bitspike has {right}, and" in found.message
    assert "the dump has 7" in found.message
    assert not as_hex or f"@{(25 + 3 * (1 + each_sample)) * 6 + 5:x} " in found.message


@pytest.mark.parametrize(
    "write",
    [
        lambda w: "// 0x00000000\n" + "\n".join(w[:8]) + "\n// 0x00000008\n" + "\n".join(w[8:]),
        lambda w: "\ufeff" + "\r\n".join(w).upper() + "\r\n\r\n",
        lambda w: "// old Mac\r" + "\r".join(w),
        lambda w: "/* 12 // \n 34 */" + "/**/".join(w) + "// 56 /*\n",
        lambda w: " \t".join(f"{word[0]}_{word[1]}_" for word in w),
        lambda w: f"@0_A {' '.join(w[10:])}\n@00000000\n{' '.join(w[:10])} @F",
        lambda w: " ".join(f"000{word}" if word[0] != "0" else word[1] for word in w),
        lambda w: ("// zähler\n" + " ".join(w)).encode("latin-1"),
    ],
)
def test_ways_to_write_a_dump(signals, compare, write):
    assert signals["counts"].min() < 0
    assert compare("counts", write(hex_words(signals["counts"])))
    wrong = signals["counts"].copy()
    wrong[3, 2] = -100
    found = compare("counts", write(hex_words(wrong)))
    assert (found.sample, found.position) == (13, (2,))
    assert "the dump has -100 (" in found.message


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("xx", "has xx"),
        ("Z1", "has Z1"),
        ("0x1", "x is an unknown digit and not a prefix"),
        ("100", "has 100, which is wider than 8 bits; give the register's width"),
        ("@5", "at the address @4 the dump has no word"),
    ],
)
def test_words_that_are_no_value(signals, compare, word, message):
    words = hex_words(signals["counts"])
    found = compare("counts", " ".join([*words[:4], word, *words[5:]]))
    assert (found.ok, found.sample, found.position) == (False, 11, (1,))
    assert message in found.message


def test_a_register_of_another_width(signals, compare):
    counts = signals["counts"]
    assert compare("counts", " ".join(hex_words(counts, 64)), width=64)
    assert not compare("counts", " ".join(hex_words(counts, 64)))
    assert compare("counts", " ".join(hex_words(counts, 7)), width=7)
    assert not compare("counts", " ".join(hex_words(counts, 3)), width=3)


def test_the_bit_of_a_packed_word_is_named(trace, compare):
    words = (trace.parent / "streams.hex").read_text().splitlines()[4:]
    right = words[21]
    for wrong, position, message in [
        (f"{int(right, 16) ^ 0x2200:x}", (5, 1, 2), "cycle 5, rail 1, input 2"),
        (f"{right[:2]}X{right[3]}", (5, 0, 4), "the dump has X"),
        (f"1{right}", (5, 0, 0), "wider than 14 bits"),
    ]:
        found = compare("streams", " ".join([*words[:21], wrong, *words[22:]]))
        assert (found.ok, found.sample, found.position) == (False, 11, position)
        assert message in found.message


def test_a_spike_is_named_by_its_step_and_neuron(tmp_path, rng):
    case = spiking_networks.recurrent_convolution(rng)
    run = case.simulator(bs.Fixed(8)).run(case.inputs, record="lif", trace=tmp_path / "run.h5")
    spikes = run.records["lif"].output.astype(bool)
    spikes[2, 7, 1, 0, 3] ^= True
    found = bs.hardware.compare(tmp_path / "run.h5", "lif", "spikes", spikes)
    assert (found.sample, found.step, found.neuron, found.position) == (2, 7, 18, (7, 1, 0, 3))


def test_reals_are_compared_by_their_bits(signals, compare):
    reals = signals["real"].copy()
    assert compare("output", reals.astype(np.float64), "last")
    reals[1, 0] = np.nextafter(reals[1, 0], np.float32(9))
    for dump in (reals, " ".join(hex_words(reals.view(np.uint32), 32))):
        found = compare("output", dump, "last")
        assert (found.sample, found.position) == (11, (0,))
        assert f"the dump has {reals[1, 0]!s}" in found.message


@pytest.mark.parametrize("as_hex", [False, True])
def test_no_other_length_passes(signals, compare, as_hex):
    values = np.concatenate([[0] * 3, signals["counts"].ravel(), [0] * 20])
    for size in (0, 2, 3, 10, 17, 18, 19, 30, 38):
        dump = " ".join(hex_words(values[:size])) if as_hex else values[:size]
        found = compare("counts", dump, latency=1)
        assert found.ok == (size == 18)
        if size < 18:
            assert "too short" in found.message
            reached = divmod(max(size - 3, 0), 3)
            assert (found.sample, found.position) == (10 + reached[0], reached[1:])
    assert "too long: it has 19" in compare("counts", values[:19], latency=1).message
    assert "Also, the dump is too long" in compare("counts", values[:18]).message
    assert "too short" in compare("counts", values, latency=10**15).message


@pytest.mark.parametrize("as_hex", [False, True])
def test_a_dump_of_another_length_is_not_blamed_for_its_latency(signals, compare, as_hex):
    def run(values):
        dump = " ".join(hex_words(values)) if as_hex else values.ravel()
        return compare("cycle_counts", dump, latency=2)

    right = signals["cycle_counts"]
    stalled = np.pad(right, [(0, 0), (2, 0), (0, 0), (0, 0)], constant_values=7)[:3]
    found = run(stalled)
    assert "It ends before sample 13, cycle 0" in found.message and found.values is None
    stalled[2, 2 + 5, 1, 1] ^= 1
    found = run(stalled)
    assert (found.sample, found.position) == (12, (5, 1, 1))
    ran_on = np.pad(right.reshape(80, 6), [(2, 20), (0, 0)], constant_values=7)
    assert run(ran_on).message.startswith("the dump is too long")


def test_a_streaming_design_names_the_cycle_as_two_traces_do(tmp_path):
    sim, inputs = small_trace(tmp_path / "run.h5", bs.Stochastic(16, streaming=True))
    counts = sim.run(inputs, record={"mix": "counts"}).records["mix"].counts.copy()
    counts[1, 9, 2] += 1
    found = bs.hardware.compare(tmp_path / "run.h5", "mix", "counts", counts)
    assert (found.sample, found.cycle, found.position) == (11, 9, (9, 2))


def test_a_far_address_takes_no_memory(signals, compare):
    found = compare("counts", " ".join([*hex_words(signals["counts"]), "@ffffffffffff 0"]))
    assert not found and "too long" in found.message


@pytest.mark.parametrize(
    ("signal", "dump", "options", "message"),
    [
        ("counts", "1\n/* \n */ 2 -3", {}, "line 3: '-3' is not part of a hexadecimal word"),
        ("counts", "8'h12", {}, 'line 1: "\'h12" is not part'),
        ("counts", "1,2", {}, "',2' is not part"),
        ("counts", "1 _2", {}, "'_2' is not part"),
        ("counts", "1\n@ 2", {}, "line 2: '@' is not part"),
        ("counts", "@1x 2", {}, "'@1x' is not part"),
        ("counts", "1 \u0662", {}, "is not part"),
        ("counts", "12".encode("utf-16"), {}, "in ASCII or UTF-8"),
        ("counts", "1\n2 /* 3", {}, r"line 2: a /\* comment has no end"),
        ("counts", "1 2 3 @2 4", {}, "two words at the address @2"),
        ("counts", "1", {"latency": -1}, "latency must be at least 0"),
        ("counts", "1", {"width": 0}, "width must be from 1 to 128"),
        ("counts", [1], {"width": 8}, "width is for a hex file"),
        ("streams", "1", {"width": 8}, "width is for integers"),
        ("weight_levels", "1", {"latency": 1}, "it has no latency"),
        ("cycle_counts", np.zeros((5, 3, 2, 16)), {}, r"shape \(5, 16, 2, 3\) for \(sample, cycle"),
        ("cycle_counts", np.zeros((16, 5, 2, 3)), {}, r"and not \(16, 5, 2, 3\)"),
        ("voltage", [1], {}, "has no signal 'voltage'"),
    ],
)
def test_refusals(compare, signal, dump, options, message):
    with pytest.raises(ValueError, match=message):
        compare(signal, dump, **options)


def test_a_dump_past_the_limit_is_refused(trace, tmp_path):
    with (tmp_path / "large.hex").open("wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(ValueError, match=r"past the limit of 2\^26 bytes"):
        bs.hardware.compare(trace, "mix", "counts", tmp_path / "large.hex")
