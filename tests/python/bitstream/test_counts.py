import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bitspike as bs
import reference

pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))


def ones(*shape, length=8):
    return bs.Streams.from_bits(np.ones((*shape, length)))


@pytest.mark.parametrize("length", [1, 63, 64, 65, 100, 1024])
def test_dense_counts(device, rng, length):
    x, w = rng.integers(0, 2, (5, 1, 23, length)), rng.integers(0, 2, (9, 23, length))
    operands = bs.Streams.from_bits(x[:, 0]), bs.Streams.from_bits(w)
    for gate, products in [("and", x & w), ("xnor", x == w)]:
        counts = bs.ops.dense_counts(*operands, gate, device=device)
        reference.assert_same_bits(counts, products.sum(axis=(2, 3), dtype=np.int64))


@given(pairs, pairs, pairs, st.tuples(*[st.integers(0, 3)] * 4), pairs, st.integers(1, 130))
def test_conv2d_counts(device, kernel, stride, dilation, pads, grouping, length):
    rng = np.random.default_rng(length)
    groups, channels = grouping
    x = rng.integers(0, 2, (2, groups * channels, 7, 8, length))
    w = rng.integers(0, 2, (groups * 2, channels, *kernel, length))
    options = {"stride": stride, "dilation": dilation, "pads": pads, "groups": groups}
    both_one = reference.convolve(x, w, **options)
    both_zero = reference.convolve(1 - x, 1 - w, **options)

    weights = bs.Streams.from_bits(w)
    counts = bs.ops.conv2d_counts(bs.Streams.from_bits(x), weights, device=device, **options)
    np.testing.assert_array_equal(counts, both_one)
    last = bs.Streams.from_bits(np.moveaxis(x, 1, 3))
    counts = bs.ops.conv2d_counts(last, weights, "xnor", layout="NHWC", device=device, **options)
    np.testing.assert_array_equal(counts, np.moveaxis(both_one + both_zero, 1, 3))


def test_an_empty_batch(device):
    assert bs.ops.dense_counts(ones(0, 3), ones(4, 3), device=device).shape == (0, 4)


@pytest.mark.parametrize(
    ("x", "w", "options", "message"),
    [
        (ones(2, 3), ones(4, 5), {}, r"\(2, 3\) has 3 inputs.*\(4, 5\) takes 5"),
        (ones(3), ones(4, 3), {}, r"x must be \(batch, inputs\)"),
        (ones(2, 3), ones(4, 3, length=9), {}, "one length, not 8 and 9"),
        (ones(2, 3), ones(4, 3), {"gate": "or"}, "gate must be one of 'and', 'xnor'"),
        (ones(2, 3), ones(4, 3), {"adder": "abacus"}, "adder must be"),
        (ones(1, 3, 4, 4), ones(2, 2, 1, 1), {}, "take 2 channels, but the input has 3"),
        (ones(1, 4, 4, 4), ones(3, 2, 1, 1), {"groups": 2}, "3 filters do not divide"),
        (ones(1, 1, 4, 4), ones(1, 1, 3, 3), {"dilation": 2}, "spans 5 rows"),
        (ones(1, 1, 4, 4), ones(1, 1, 3, 3), {"stride": 0}, "stride must be from 1"),
        (ones(1, 1, 4, 4), ones(1, 1, 3, 3), {"pads": -1}, "pads must be from 0"),
        (ones(1, 1, 4, 4), ones(1, 1, 3, 3), {"pads": (1, 2, 3)}, "top, left, bottom, right"),
        (ones(1, 1, 4, 4), ones(1, 1, 3, 3), {"layout": "CHW"}, "layout must be one of"),
    ],
)
def test_bad_arguments_are_named(x, w, options, message):
    operation = bs.ops.dense_counts if len(w.shape) == 2 else bs.ops.conv2d_counts
    with pytest.raises(ValueError, match=message):
        operation(x, w, **options)
