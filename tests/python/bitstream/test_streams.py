import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bitspike as bs
import reference

LENGTHS = [1, 63, 64, 65, 100, 1024]
GENERATORS = [bs.Sobol(2), bs.Sobol(5, bits=12), bs.Philox(7), bs.Philox(8, bits=5), bs.Lfsr(8, 77)]


@pytest.mark.parametrize("generator", GENERATORS, ids=repr)
@pytest.mark.parametrize("length", LENGTHS)
def test_each_bit_is_a_comparison(device, rng, generator, length):
    values = np.append(rng.uniform(-1, 1, 13), [-1, 0, 1, 0.5, 2**-11]).astype(np.float32)
    values = values.reshape(3, 6)
    top = 2 ** reference.width(generator, length)
    numbers = reference.numbers(generator, length, values.shape)
    rails = np.stack([np.maximum(values, 0), np.maximum(-values, 0)])
    half = max(top // 2, 1)
    for coding, inputs, levels in [
        ("unipolar", np.abs(values), np.rint(np.abs(values) * top)),
        ("bipolar", values, np.rint(values * half) + half),
        ("split-unipolar", values, np.rint(rails * top)),
    ]:
        streams = bs.encode(inputs, length, generator, coding, device)
        assert (streams.shape, streams.length, streams.device) == (levels.shape, length, device)
        np.testing.assert_array_equal(streams.bits(), numbers < levels[..., None])
        np.testing.assert_array_equal(streams.words, bs.Streams.from_bits(streams.bits()).words)


@pytest.mark.parametrize("dimension", range(1, 33))
def test_sobol_is_scipys(dimension):
    generator = bs.Sobol(dimension)
    above = bs.encode(np.arange(1, 1025) / 1024, 1024, generator, device="cpu").bits() == 0
    np.testing.assert_array_equal(above.sum(axis=0), reference.numbers(generator, 1024))


@pytest.mark.parametrize(
    ("weights", "error"), [(bs.Sobol(2), 0.001902), (bs.Sobol(1), 0.083332)], ids=repr
)
def test_the_known_errors_of_a_sobol_multiplier(weights, error):
    values = np.arange(256)[:, None] / 256
    counts = bs.ops.dense_counts(
        bs.encode(values, 256, bs.Sobol(1)), bs.encode(values, 256, weights)
    )
    assert np.abs(counts / 256 - values * values.T).mean() == pytest.approx(error, abs=5e-7)


def test_philox_streams_are_unbiased_and_independent():
    bits = bs.encode(np.full(64, 0.3), 2**14, bs.Philox(1)).bits()
    assert abs(bits.mean() - 0.3) < 4 * np.sqrt(0.21 / bits.size)
    other_seed = bs.encode(np.full(64, 0.3), 2**14, bs.Philox(2)).bits()
    correlation = np.corrcoef(np.vstack([bits, other_seed, np.roll(bits, 1, axis=1)]))
    assert np.abs(correlation - np.eye(192)).max() < 5 / np.sqrt(2**14)


@pytest.mark.parametrize("coding", ["unipolar", "bipolar", "split-unipolar"])
@pytest.mark.parametrize("generator", [bs.Sobol(3), bs.Lfsr(8)], ids=repr)
def test_a_whole_period_decodes_exactly(coding, generator):
    values = np.arange(0 if coding == "unipolar" else -128, 129) / 128
    np.testing.assert_array_equal(bs.encode(values, 256, generator, coding).decode(coding), values)


@given(st.lists(st.integers(0, 3), max_size=3), st.integers(1, 200), st.integers(0, 99))
def test_packing_is_numpys_little_endian_order(shape, length, seed):
    bits = np.random.default_rng(seed).integers(0, 2, (*shape, length))
    padded = np.pad(bits, [(0, 0)] * len(shape) + [(0, -length % 64)])
    words = np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)
    np.testing.assert_array_equal(bs.Streams.from_bits(bits).words, words)
    np.testing.assert_array_equal(bs.Streams.from_words(words, length).bits(), bits)
    np.testing.assert_array_equal(bs.Streams.from_words(words, length).counts(), bits.sum(axis=-1))


def test_streams_own_their_bits_wherever_they_go(device):
    words = np.array([[5, 2**64 - 1, 1]], np.uint64)
    streams = bs.Streams.from_words(words, 129).to(device)
    words[:] = 0
    assert streams.to("cpu").words.tolist() == [[5, 2**64 - 1, 1]]
    assert pickle.loads(pickle.dumps(streams)).words.tolist() == [[5, 2**64 - 1, 1]]
    assert not streams.words.flags.writeable
    assert bs.Streams.from_words([5, 2**64 - 3], 128).words.tolist() == [5, 2**64 - 3]
    assert bs.encode(np.zeros((0, 3)), 70, device=device).bits().shape == (0, 3, 70)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bs.encode([0.5, np.nan], 8), ValueError, r"at \(1,\) is NaN"),
        (lambda: bs.encode([[-0.1]], 8), ValueError, r"from 0 to 1.* at \(0, 0\) is -0.1"),
        (lambda: bs.encode([1.5], 8, coding="bipolar"), ValueError, "from -1 to 1.* is 1.5"),
        (lambda: bs.encode([1e300], 8), ValueError, "is inf"),
        (lambda: bs.encode([0.5], 0), ValueError, "length must be from 1 to 16777216, not 0"),
        (lambda: bs.encode([0.5], 8.0), TypeError, "length must be an integer"),
        (lambda: bs.encode([0.5j], 8), TypeError, "real numbers, not of complex"),
        (lambda: bs.encode([0.5], 8, "sobol"), TypeError, "generator must be"),
        (lambda: bs.encode([0.5], 8, coding="split"), ValueError, "'split-unipolar'.* not 'split'"),
        (lambda: bs.encode([0.5], 8, bs.Sobol(bits=0), "bipolar"), ValueError, "at least 1 bit"),
        (lambda: bs.encode([0.5], 8).decode("split-unipolar"), ValueError, "two rails"),
        (lambda: bs.Sobol(0), ValueError, "dimension must be from 1 to 32"),
        (lambda: bs.Philox(-1), ValueError, "seed must be from 0"),
        (lambda: bs.Lfsr(25), ValueError, "bits must be from 2 to 24"),
        (lambda: bs.Lfsr(4, seed=16), ValueError, "seed must be from 0 to 15"),
        (lambda: bs.Streams.from_bits([0, 2]), ValueError, r"0 or 1.* at \(1,\) is 2"),
        (lambda: bs.Streams.from_bits([0, 256]), ValueError, "0 or 1.* is 256"),
        (lambda: bs.Streams.from_bits([0.5]), ValueError, "0 or 1.* is 0.5"),
        (lambda: bs.Streams.from_bits(np.zeros((2, 0))), ValueError, "length must be from 1"),
        (lambda: bs.Streams.from_bits(1), ValueError, "last axis"),
        (lambda: bs.Streams.from_words([16], 4), ValueError, "tail bits past length 4"),
        (lambda: bs.Streams.from_words([-1], 64), ValueError, "unsigned"),
        (lambda: bs.Streams.from_words([1], 65), ValueError, "takes 2 words"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
