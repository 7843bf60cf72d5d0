"""The operations on numbers, against NumPy and exact integers."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import bitspike as bs
import reference
from reference import assert_same_bits

pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))
geometries = st.fixed_dictionaries(
    {
        "stride": pairs,
        "dilation": pairs,
        "pads": st.tuples(*[st.integers(0, 3)] * 4),
        "groups": st.integers(1, 3),
    }
)
OPERATIONS = ["add", "subtract", "multiply", "divide"]
SPECIAL = np.float32([0, -0.0, 1, -1, 3, np.inf, -np.inf, np.nan, 1e-45, -1e-39, 3e38, 1 / 3])


def numpys(operation, a, b):
    with np.errstate(all="ignore"):
        exact = np.asarray(getattr(np, operation)(a, b))
    return np.where(np.isnan(exact), np.uint32(0x7FC00000).view(np.float32), exact)


def tree_sum(values):
    """Along the first axis."""
    while len(values) > 1:
        even = len(values) // 2 * 2
        values = np.concatenate([values[0:even:2] + values[1:even:2], values[even:]])
    return values[0]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_elementwise_at_any_length_and_alignment(device, rng, operation):
    run = getattr(bs.ops, operation)
    assert_same_bits(
        run(SPECIAL[:, None], SPECIAL, device=device), numpys(operation, SPECIAL[:, None], SPECIAL)
    )
    a, b = rng.integers(0, 2**32, (2, 70_003), dtype=np.uint32).view(np.float32)
    for length in [*range(20), 63, 1025, 70_000]:
        x, y = a[1 : 1 + length], b[2 : 2 + length]
        assert_same_bits(run(x, y, device=device), numpys(operation, x, y))


@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=5, min_side=0, max_side=5))
def test_broadcasting(device, shapes):
    a, b = (np.random.default_rng(0).normal(size=s).astype(np.float32) for s in shapes.input_shapes)
    assert_same_bits(bs.ops.subtract(a, b, device=device), numpys("subtract", a, b))


def test_sums_of_every_length(device, rng):
    reals = rng.normal(size=1100).astype(np.float32)
    for length in range(1, 1101):
        assert bs.ops.sum(reals[:length], device=device) == tree_sum(reals[:length])
        assert (
            bs.ops.sum(np.arange(length, dtype=np.int32), device=device)
            == length * (length - 1) // 2
        )


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_sums_along_an_axis(device, rng, axis):
    bits = rng.integers(0, 2**32, (301, 7, 4), dtype=np.uint32)
    for values, total in [(bits, np.uint64), (bits.view(np.int32), np.int64)]:
        assert_same_bits(bs.ops.sum(values, axis, device=device), values.sum(axis, total))
    reals = rng.normal(size=bits.shape).astype(np.float32)
    expected = tree_sum(reals.ravel() if axis is None else np.moveaxis(reals, axis, 0))
    assert_same_bits(bs.ops.sum(reals, axis, device=device), expected)
    assert_same_bits(bs.ops.sum(reals[:0], axis, device=device), reals[:0].sum(axis))


@pytest.mark.parametrize("convolve", [bs.ops.conv2d, bs.ops.conv2d_int8])
def test_known_convolutions(device, convolve):
    image, ones = np.arange(25).reshape(1, 1, 5, 5), np.ones((1, 1, 3, 3))
    most = 127 if convolve is bs.ops.conv2d_int8 else 255
    expected = np.minimum([[54, 63, 72], [99, 108, 117], [144, 153, 162]], most)
    np.testing.assert_array_equal(convolve(image, ones, device=device)[0, 0], expected)
    assert convolve(image, ones, pads=1, device=device)[0, 0, 0].tolist() == [12, 21, 27, 33, 24]
    assert convolve(image[:0], ones, device=device).shape == (0, 1, 3, 3)


@given(geometries, pairs, st.integers(1, 5))
def test_conv2d(device, geometry, kernel, channels):
    rng = np.random.default_rng(channels)
    x = rng.normal(size=(2, geometry["groups"] * channels, 7, 8))
    w, bias = rng.normal(size=(6, channels, *kernel)), rng.normal(size=6)
    y = bs.ops.conv2d(x, w, bias, device=device, **geometry)
    exact = reference.convolve(x[..., None], w[..., None], **geometry) + bias[:, None, None]
    np.testing.assert_allclose(y, exact, atol=1e-5)
    last = bs.ops.conv2d(np.moveaxis(x, 1, 3), w, bias, layout="NHWC", device=device, **geometry)
    assert_same_bits(last, np.moveaxis(y, 1, 3))
    network = bs.Network([bs.ConvLayer(w, bias, **geometry)], x.shape[1:])
    assert_same_bits(bs.Simulator(network, bs.Float(), device="cpu:scalar").run(x).outputs, y)


@given(
    geometries,
    pairs,
    st.integers(1, 5),
    st.integers(0, 62),
    st.tuples(*[st.integers(-128, 127)] * 3),
)
def test_conv2d_int8(device, geometry, kernel, channels, shift, zeros):
    rng = np.random.default_rng(shift)
    x = rng.integers(-128, 128, (2, geometry["groups"] * channels, 7, 8))
    w = rng.integers(-128, 128, (6, channels, *kernel))
    multiplier, bias = rng.integers(-(2**31), 2**31, (2, 6)) >> max(40 - shift, 0)
    sums = reference.convolve(x[..., None] - zeros[0], w[..., None] - zeros[1], **geometry)
    scaled = sums * multiplier[:, None, None] + bias[:, None, None]
    rounded = np.vectorize(lambda value: round(Fraction(int(value), 2**shift)))(scaled)
    expected = np.clip(rounded + zeros[2], -128, 127).astype(np.int8)

    arguments = (w, bias, multiplier, shift, *zeros)
    assert_same_bits(bs.ops.conv2d_int8(x, *arguments, device=device, **geometry), expected)
    last = bs.ops.conv2d_int8(
        np.moveaxis(x, 1, 3), *arguments, layout="NHWC", device=device, **geometry
    )
    assert_same_bits(last, np.moveaxis(expected, 1, 3))


def test_int8_ties_go_to_even_and_nothing_wraps(device):
    def run(x, w, *arguments):
        return bs.ops.conv2d_int8(x, w, None, *arguments, device=device).ravel().tolist()

    row = [[[[-7, -6, -5, 5, 6, 7]]]]
    assert run(row, [[[[1]]]], 128, 8) == [-4, -3, -2, 2, 3, 4]
    assert run(row, [[[[1]]]], 20, 0) == [-128, -120, -100, 100, 120, 127]
    assert run(row, [[[[16]]]], 2**30, 35) == [-4, -3, -2, 2, 3, 4]
    # The sum is 255 * 255 * 2**17, and its product with the multiplier is past 2**63.
    lowest = np.full((1, 2**17, 1, 1), -128)
    assert run(lowest, lowest, 2**31 - 1, 58, 127, 127) == [
        round(255**2 * 2**17 * (2**31 - 1) / 2**58)
    ]


def test_operands_stay_on_the_device(device, rng):
    x, w = rng.normal(size=(2, 3, 6, 6)).astype(np.float32), rng.normal(size=(3, 3, 3, 3))
    resident, weights = bs.DeviceArray(x, device), bs.DeviceArray(w, device)
    original, x[:] = x.copy(), 0
    for options in [
        {"pads": 1},
        {"pads": 1},
        {"pads": 1, "bias": [1, 2, 3]},
        {"pads": 2, "dilation": 2},
    ]:
        y = bs.ops.sum(bs.ops.add(bs.ops.conv2d(resident, weights, **options), resident), 1)
        assert (y.device, y.shape, y.dtype) == (device, (2, 6, 6), np.float32)
        expected = bs.ops.sum(bs.ops.conv2d(original, w, **options) + original, 1)
        assert_same_bits(np.asarray(y.to("cpu")), expected)


def test_integers_on_a_device_behave_as_on_the_host(device):
    total = bs.ops.sum(bs.DeviceArray(np.full(70_001, 255, np.uint8), device))
    assert (total.dtype, total.numpy()) == (np.uint64, 255 * 70_001)
    assert bs.ops.divide(total, 255).numpy() == np.float32(255 * 70_001) / np.float32(255)
    assert bs.ops.conv2d_int8(bs.DeviceArray([[[[3]]]], device), [[[[4]]]]).numpy() == 12


X, W = np.ones((1, 1, 3, 3)), np.ones((2, 1, 1, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bs.ops.add([1, 2], [1, 2, 3]), r"\(2,\) and \(3,\) do not broadcast"),
        (lambda: bs.ops.add(np.ones((2**16, 1)), np.ones(2**16)), r"limit of 2\^31 - 1"),
        (lambda: bs.DeviceArray([2**31]), "fit int32"),
        (lambda: bs.ops.sum([1.0], axis=1), r"\(1,\) has no axis 1"),
        (lambda: bs.ops.sum([2**31]), "fit int32"),
        (lambda: bs.ops.conv2d(X[0], W), r"x must be \(batch, channels, height, width\)"),
        (lambda: bs.ops.conv2d(X, W * np.inf), "weights must be finite"),
        (lambda: bs.ops.conv2d(X, W, [1]), r"bias must be \(filters,\), here \(2,\), not \(1,\)"),
        (lambda: bs.ops.conv2d_int8(X * 128, W), "x must be integers that fit int8"),
        (lambda: bs.ops.conv2d_int8(X, W / 2), "w must be integers that fit int8"),
        (lambda: bs.ops.conv2d_int8(X, W, shift=63), "shift must be from 0 to 62"),
        (lambda: bs.ops.conv2d_int8(X, W, input_zero=128), "input_zero must be from -128 to 127"),
        (lambda: bs.ops.conv2d_int8(X, W, multiplier=[1, 2, 3]), "one number or"),
        (lambda: bs.ops.conv2d_int8(X, W, multiplier=2**31), "fit int32"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
