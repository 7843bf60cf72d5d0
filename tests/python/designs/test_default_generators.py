"""The generators that a design leaves open, against SciPy's Sobol numbers and plain sums."""

import re

import numpy as np
import pytest
from scipy.stats import qmc

import bitspike as bs

UNSCALED = bs.Levels(scale="none")
OLD_PAIR = {"inputs": bs.Sobol(1), "weights": bs.Sobol(2)}
pytestmark = pytest.mark.filterwarnings("ignore:The balance properties")


def unscaled(length, **options):
    return bs.Stochastic(length, input_levels=UNSCALED, weight_levels=UNSCALED, **options)


def neuron(weights):
    return bs.Network([bs.DenseLayer(weights)], np.shape(weights)[1])


def constants(simulator):
    """For each layer, those of its inputs and of its weights."""
    generators = re.findall(r"(?:inputs|weights)=Sobol\(([^)]*)\)", str(simulator))
    masks = [int(own.partition("xor=")[2] or 0) for own in generators]
    return list(zip(masks[::2], masks[1::2], strict=True))


def sobol(dimension, length):
    points = qmc.Sobol(dimension, scramble=False).random(length)[:, -1]
    return (points * 2 ** (length - 1).bit_length()).astype(int)


def chances_of_levels(top, steepness):
    return -np.diff([1, *(1 - (np.arange(top) + 0.5) / top) ** steepness, 0])


def least_biased(own, other, steepnesses):
    """The manual's rule, from whole tables of counts."""
    top = 2 ** (len(own) - 1).bit_length()
    levels = np.arange(top + 1)
    mine = np.array([chances_of_levels(top, k) for k in (4, 8, 12)])
    theirs = np.array([chances_of_levels(top, k) for k in steepnesses])
    overall, by_level = np.zeros((2, top))
    for mask in range(top):
        counts = ((own ^ mask) < levels[:, None]) @ (other < levels[:, None]).T.astype(float)
        errors = counts - len(own) * np.outer(levels, levels) / top**2
        overall[mask] = ((mine @ errors @ theirs.T) ** 2).sum()
        by_level[mask] = (mine @ (errors @ theirs.T) ** 2).sum()
        by_level[mask] += ((mine @ errors) ** 2 @ theirs.T).sum()
    shortlist = np.sort(np.argsort(overall.round(9), kind="stable")[:64])
    return shortlist[(4 * overall + by_level)[shortlist].round(9).argmin()]


@pytest.mark.parametrize("length", [2, 7, 16, 24, 32, 64, 100, 256])
def test_the_constants_follow_the_rule(length):
    first = least_biased(sobol(1, length), np.zeros(length), [0])
    second = least_biased(sobol(2, length), sobol(1, length) ^ first, [4, 8, 16])
    assert constants(bs.Simulator(neuron([[1.0]]), unscaled(length))) == [(first, second)]


def test_a_synapse_behind_spikes_is_unbiased_at_every_step():
    layers = [bs.DenseLayer([[1.0]]), bs.LifLayer()] * 3
    simulator = bs.Simulator(bs.Network(layers, 1), bs.Stochastic(32), input_spikes=1)
    expected = [least_biased(sobol(each, 32), np.arange(32), [1]) for each in (2, 3, 4)]
    assert [weights for _, weights in constants(simulator)] == expected


@pytest.mark.parametrize("length", [32, 50, 64, 100, 256, 300, 1000, 1024, 4097, 20_000])
def test_products_of_small_operands_are_unbiased(length):
    values = -np.log((np.arange(400) + 0.5) / 400)[:, None] / 8

    def bias(**options):
        simulator = bs.Simulator(neuron(values), unscaled(length, **options), device="cpu")
        return abs(simulator.run(values).outputs.mean() / values.mean() ** 2 - 1)

    # In counts, the mean product is length / 64.
    assert bias() * length / 64 < 0.06 + length * 1e-6
    assert bias() < bias(**OLD_PAIR) / 3


@pytest.mark.parametrize(
    "make",
    [
        lambda **own: bs.Sobol(3, 5, **own),
        lambda **own: bs.Halton(3, 5, **own),
        lambda **own: bs.Ramp(5, **own),
        lambda **own: bs.Lfsr(5, delay=0, **own),
        lambda **own: bs.Lfsr(7, compare_bits=5, **own),
        lambda **own: bs.Table([3, 30, 17], 5, **own),
    ],
)
def test_xor_inverts_bits_of_the_numbers(make, device):
    values = np.arange(33) / 32
    numbers = 32 - bs.encode(values[1:], 45, make()).bits().sum(axis=0, dtype=int)
    found = bs.encode(values, 45, make(xor=0b10110), device=device).bits()
    np.testing.assert_array_equal(found, (numbers ^ 0b10110) < np.arange(33)[:, None])


def test_xor_must_fit_the_numbers():
    with pytest.raises(ValueError, match="numbers of 4 bits must be from 0 to 15, not 16"):
        bs.Stochastic(16, weights=bs.Sobol(2, xor=16))
    with pytest.raises(ValueError, match="from 0 to 255, not -1"):
        bs.Lfsr(8, xor=-1)


def test_one_given_generator_gets_a_partner_of_another_dimension():
    for given in {"inputs": bs.Sobol(2)}, {"weights": bs.Sobol(1)}:
        simulator = bs.Simulator(neuron([[0.5]]), unscaled(64, **given))
        assert simulator.run([[0.5]]).outputs == 0.25


@pytest.mark.parametrize("length", [1000, 1024])
def test_or_gets_independent_products(length, device):
    quarters = np.full((1, 16), 0.25)
    simulator = bs.Simulator(neuron(quarters), unscaled(length, adder="or"), device=device)
    assert simulator.run(quarters).outputs == pytest.approx(1 - (15 / 16) ** 16, abs=0.02)
    assert str(simulator).count("Lfsr") == 2


def test_or_of_more_inputs_than_cycles(rng):
    x, w = (np.rint(rng.exponential(2.5, (16, 576))) / 64 for _ in range(2))
    outputs = bs.Simulator(neuron(w), unscaled(64, adder="or")).run(x).outputs
    assert abs((outputs - (1 - (1 - x[:, None] * w).prod(axis=2))).mean()) < 0.05


def test_apc_gets_independent_products():
    # Of each four, the first two go through AND.
    x = np.tile([[0.5, 0.5, 0.0, 0.0]], 4)
    outputs = bs.Simulator(neuron(x), unscaled(1024, adder="apc")).run(x).outputs
    assert outputs == pytest.approx(4 * 2 * 0.25**2, abs=0.06)


@pytest.mark.parametrize("adder", ["or", "apc", bs.adders.Or(4), bs.adders.Or(3, n=2)])
@pytest.mark.parametrize(
    "given",
    [
        OLD_PAIR,
        {"inputs": bs.Lfsr(8)},
        {"weights": bs.Philox(1, sharing="layer")},
        {"inputs": bs.Lfsr(8, delay=256)},
    ],
)
def test_generators_that_defeat_the_adder_are_warned_of(adder, given):
    with pytest.warns(UserWarning, match="correlated streams, which the adder"):
        bs.Stochastic(256, adder=adder, **given)


@pytest.mark.filterwarnings("error")
def test_generators_that_suit_it_are_not():
    delayed = {"inputs": bs.Lfsr(8, delay=1), "weights": bs.Lfsr(8, seed=91, delay=3)}
    designs = [
        bs.Stochastic(256, adder="or", **delayed),
        bs.Stochastic(256, adder="or", inputs=bs.Philox(1)),
        bs.Stochastic(256, adder=bs.adders.Or(1), **OLD_PAIR),
        bs.Stochastic(256, adder=bs.adders.Or(2, n=2), **OLD_PAIR),
        bs.Stochastic(256, adder=bs.adders.Or(n=2)),
        *(bs.Stochastic(length, adder="or") for length in (1, 2, 5, 16, 2**17)),
    ]
    for design in designs:
        assert bs.Simulator(neuron([[1.0]]), design, ranges={"dense1": 1}).run([[1]]).outputs == 1
