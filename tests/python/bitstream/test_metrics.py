import numpy as np
import pytest

import bitspike as bs


def scc_from_overlaps(x, y):
    """The form in the four counts of (1, 1), (1, 0), (0, 1) and (0, 0)."""
    a, b, c, d = (int(np.sum((x == i) & (y == j))) for i in (1, 0) for j in (1, 0))
    n = a + b + c + d
    if a * d > b * c:
        room = n * min(a + b, a + c) - (a + b) * (a + c)
    else:
        room = (a + b) * (a + c) - n * max(a - d, 0)
    return (a * d - b * c) / room if room else 0


@pytest.mark.parametrize("length", [1, 5, 64, 65, 100])
def test_scc_of_every_pair(length, device, rng):
    x = rng.random((6, 1, length)) < np.linspace(0, 1, 6)[:, None, None]
    y = rng.random((7, length)) < np.linspace(0, 1, 7)[:, None]
    found = bs.scc(bs.Streams.from_bits(x).to(device), bs.Streams.from_bits(y))
    assert found.tolist() == [[scc_from_overlaps(p[0], q) for q in y] for p in x]


def test_scc_at_its_extremes():
    a, b = bs.encode([0, 0.25, 0.75, 1], 2**17), bs.encode(0.5, 2**17)
    assert bs.scc(a, b).tolist() == [0, 1, 1, 0]
    assert bs.scc(a, ~b).tolist() == [0, -1, -1, 0]
    assert bs.scc(a, bs.encode(0.5, 2**17, bs.Sobol(2))).tolist() == [0, 0, 0, 0]
    assert bs.scc(a[:0], b).shape == (0,)


@pytest.mark.parametrize(("dimension", "error"), [(2, 0.001902), (1, 0.083332)])
def test_the_error_of_and_over_all_operands(dimension, error, device):
    values = np.arange(256) / 256
    a = bs.encode(values[:, None], 256, bs.Sobol(1), device=device)
    b = bs.encode(values, 256, bs.Sobol(dimension), device=device)
    assert round(np.abs((a & b).decode() - np.outer(values, values)).mean(), 6) == error


@pytest.mark.parametrize("coding", ["unipolar", "bipolar", "split-unipolar"])
@pytest.mark.parametrize("length", [1, 64, 100])
def test_error_against_cycle(coding, length, rng):
    bits = rng.integers(2, size=(2, 4, 3, length))
    worth = {"unipolar": bits, "bipolar": 2 * bits - 1, "split-unipolar": bits[0] - bits[1]}[coding]
    expected = worth.mean() + rng.normal(0, 0.1, (4, 1))
    errors = worth.cumsum(-1) / np.arange(1, length + 1) - expected[..., None]
    streams = bs.Streams.from_bits(bits)
    found = bs.metrics.running_error(streams, expected, coding)
    np.testing.assert_array_equal(found, errors, strict=True)

    for bound in (0, 0.15, 0.5, 3):
        settled = bs.metrics.settling_cycle(streams, expected, bound, coding)
        for at in np.ndindex(errors.shape[:-1]):
            within = np.abs(errors[at]) <= bound
            assert settled[at] == min(t for t in range(length + 1) if within[t:].all())


def test_an_error_at_the_bound_is_within_it():
    assert bs.metrics.settling_cycle(bs.Streams.from_bits([1, 0, 1, 0]), 0.5, 0.5) == 0


@pytest.mark.parametrize("length", [1, 63, 64, 65, 128, 200])
def test_toggles(length, rng):
    bits = rng.integers(2, size=(3, 2000, length))
    found = bs.metrics.toggles(bs.Streams.from_bits(bits))
    np.testing.assert_array_equal(found, np.count_nonzero(np.diff(bits), axis=-1))


def test_bad_arguments_are_refused():
    a = bs.encode([0.5, 0.25, 1], 8)
    for call, message in [
        (lambda: bs.scc(a, bs.encode(0.5, 9)), "one length, not 8 and 9"),
        (lambda: bs.scc(a, a[:2]), "do not broadcast"),
        (lambda: bs.metrics.running_error(a, [0, 1]), "expected: .* do not broadcast"),
        (lambda: bs.metrics.running_error(a, [[0], [1]]), r"expected must broadcast to .* \(3,\)"),
        (lambda: bs.metrics.running_error(a, np.nan), "expected must be finite"),
        (lambda: bs.metrics.running_error(a, 0, "split-unipolar"), "two rails"),
        (lambda: bs.metrics.settling_cycle(a, 0, -0.1), "bound must be 0 or more, not -0.1"),
        (lambda: bs.metrics.settling_cycle(a, 0, np.nan), "bound must be 0 or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
