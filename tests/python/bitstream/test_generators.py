import pickle

import numpy as np
import pytest
from scipy.stats import qmc

import bitspike as bs
from gate_reference import numbers, width

GENERATORS = [
    bs.Halton(3),
    bs.Halton(5, bits=9, restart=False, delay=3),
    bs.Ramp(),
    bs.Ramp(4, skip=5),
    bs.Table([7, 0, 5, 2, 2], bits=3),
    bs.Table([1, 6, 3], rotation=-1),
    bs.Sobol(2, delay=1),
    bs.Sobol(3, 5, sharing="input", delay=-2, rotation=2, skip=3),
    bs.Lfsr(8, 77, form="galois"),
    bs.Lfsr(6, form="galois", with_zero=False, rotation=1),
    bs.Lfsr(5, 3, taps=(5, 4), with_zero=False),
    bs.Lfsr(8, compare_bits=4, seeds=range(40, 55)),
    bs.Lfsr(4, sharing="input", seeds=[0, 9, 3, 3, 15], skip=1),
    bs.Sobol(2, 7, xor=85),
    bs.Sobol(3, 5, delay=2, rotation=2, xor=19),
    bs.Halton(3, 6, xor=63),
    bs.Ramp(4, xor=9),
    bs.Table([7, 0, 5, 2, 2], xor=6),
    bs.Lfsr(8, compare_bits=4, seeds=range(40, 55), xor=10),
    bs.Philox(3, 7, sharing="layer"),
    bs.Philox(3, sharing="input"),
]


@pytest.mark.parametrize("generator", GENERATORS, ids=repr)
def test_streams_follow_the_generators_numbers(generator, device, rng):
    values = rng.uniform(-1, 1, (3, 5)).astype(np.float32)
    for length in 1, 63, 100:
        levels = np.rint(values * 2 ** width(generator, length))[..., None]
        r = numbers(generator, length, (3, 5), 5)
        found = bs.encode(values, length, generator, "split-unipolar", device).bits()
        np.testing.assert_array_equal(found, [r < levels, r < -levels])
    assert pickle.loads(pickle.dumps(generator)) == generator


def numbers_of(generator, bits, length):
    return 2**bits - bs.encode(np.arange(1, 2**bits + 1) / 2**bits, length, generator).bits().sum(0)


def test_halton_is_scipys():
    points = qmc.Halton(3, scramble=False).random(100)
    for base, column in zip((2, 3, 5), points.T, strict=True):
        assert list(numbers_of(bs.Halton(base, 10), 10, 100)) == list(np.floor(column * 1024))


def test_the_register_of_sc_neurocore():
    generator = bs.Lfsr(16, 0xACE1, with_zero=False)
    assert list(numbers_of(generator, 16, 5)) == [0xACE1, 0x59C3, 0xB387, 0x670F, 0xCE1E]


@pytest.mark.parametrize(
    "generator", [bs.Sobol(), bs.Halton(3), bs.Ramp(), bs.Lfsr(5), bs.Philox(1)]
)
def test_one_gives_all_ones_through_comparator_and_counter(generator, device):
    for length in 1, 100, 256:
        one = bs.encode([[1.0]], length, generator, device=device)
        assert one.bits().all()
        assert bs.ops.dense_counts(one, one, device=device) == length


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bs.Halton(1), "base must be from 2 to 251"),
        (lambda: bs.Table([]), "size of a Table must be from 1"),
        (lambda: bs.Table([[1]]), "must have one axis"),
        (lambda: bs.Table([0.5]), "must be whole numbers"),
        (lambda: bs.Table([8], bits=3), "numbers must be from 0 to 7, not 8"),
        (lambda: bs.Lfsr(8, taps=(7, 5)), "must include its top bit, 8"),
        (lambda: bs.Lfsr(8, taps=(8, 0)), "counted from 1"),
        (lambda: bs.Lfsr(8, 0, with_zero=False), "seed must be from 1 to 255"),
        (lambda: bs.Lfsr(8, 2, seeds=[1]), "a seed or seeds, not both"),
        (lambda: bs.Lfsr(8, compare_bits=9), "compare_bits must be from 1 to 8"),
        (lambda: bs.Lfsr(8, compare_bits=4, xor=16), "of 4 bits must be from 0 to 15, not 16"),
        (lambda: bs.Sobol(xor=-1), "xor .* must be from 0 to .*, not -1"),
        (lambda: bs.encode([0], 8, bs.Sobol(xor=8)), "of 3 bits must be from 0 to 7, not 8"),
        (lambda: bs.Sobol(sharing="stream"), "all generators would still be the same"),
        (lambda: bs.Sobol(sharing="layer", delay=1), "with sharing='layer' there is one"),
        (lambda: bs.encode([0, 1], 8, bs.Lfsr(4, seeds=[1])), "2 generators take as many seeds"),
        (lambda: bs.encode([0], 8, bs.Lfsr(4, seeds="geo")), "only for a design"),
        (
            lambda: bs.encode([0, 1], 8, bs.Lfsr(4, taps=[4], with_zero=False, seeds=[1, 3])),
            "period is only 4, and the seed 1 never leads to the seed 3",
        ),
    ],
)
def test_bad_generators_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("inputs", "weights"),
    [
        (bs.Ramp(), bs.Ramp(5)),
        (bs.Sobol(1), bs.Table(numbers(bs.Sobol(1), 256, (), 1))),
        (bs.Lfsr(8), bs.Lfsr(8, 1, compare_bits=6)),
        (bs.Lfsr(8, delay=9), bs.Lfsr(8, delay=9, sharing="input")),
    ],
)
def test_correlated_streams_at_a_multiplier_warn(inputs, weights):
    with pytest.warns(UserWarning, match="correlated streams"):
        bs.Stochastic(256, inputs=inputs, weights=weights)


@pytest.mark.parametrize("length", [16, 5000, 2**16, 2**18])
def test_one_sequence_warns_at_any_length_and_at_a_mux(length):
    both = {"inputs": bs.Sobol(1), "weights": bs.Sobol(1)}
    for options in both, {"adder": bs.adders.Mux(bs.Sobol(2))}:
        with pytest.warns(UserWarning, match="correlated streams"):
            bs.Stochastic(length, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [1, 2, 4, 8, 16, 100, 256, 10_000, 2**16])
def test_good_pairs_do_not_warn(length):
    pairs = [(bs.Sobol(1), bs.Sobol(2)), (bs.Ramp(), bs.Sobol(1)), (bs.Halton(2), bs.Halton(3))]
    pairs += [(bs.Philox(1), bs.Philox(1)), (bs.Lfsr(8), bs.Lfsr(8, 111))]
    designs = [bs.Stochastic(length, inputs=x, weights=w) for x, w in pairs]
    # Sobol's second and third dimensions begin with the same four points.
    designs += [bs.Stochastic.ugemm(length), bs.Stochastic(max(length, 8), adder="mux")]
    assert len(set(designs)) == 7
