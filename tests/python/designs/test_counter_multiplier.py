"""BISC-MVM's multiplier, against a model of its counters."""

import numpy as np
import pytest

import bitspike as bs
from gate_reference import selected_bits


@pytest.mark.parametrize("bits", [3, 6, 8])
@pytest.mark.parametrize("signed", [True, False])
def test_a_weight_counts_down_while_the_inputs_bits_are_counted(bits, signed, device, rng):
    length, as_given = 2**bits, bs.Levels(scale="levels")
    x = rng.integers(-length + (not signed), length, (4, 37))
    w = rng.integers(-length, length + 1, (5, 37))
    multiplier = "signed_counter" if signed else "counter"
    design = bs.Stochastic(
        length, multiplier=multiplier, input_levels=as_given, weight_levels=as_given
    )
    simulator = bs.Simulator(bs.Network([bs.DenseLayer(w)], (37,)), design, device=device)
    record = simulator.run(x, record={"dense1": ["counts", "cycle_counts"]}).records["dense1"]
    # A signed word has its top bit flipped, and then counts up or down.
    steps = (
        2 * selected_bits(x + length, bits + 1, length) - 1
        if signed
        else np.sign(x)[..., None] * selected_bits(abs(x), bits, length)
    )
    enabled = np.sign(w)[..., None] * (np.arange(length) < abs(w)[..., None])
    expected = np.einsum("nit,fit->nft", steps, enabled)
    np.testing.assert_array_equal(
        record.cycle_counts[:, :, 0] - record.cycle_counts[:, :, 1], expected
    )
    np.testing.assert_array_equal(record.counts, expected.sum(-1))


def test_an_unsigned_product_errs_by_at_most_half_a_count_for_each_bit():
    values = np.arange(256)[:, None] / 256
    unscaled = dict.fromkeys(["input_levels", "weight_levels"], bs.Levels(scale="none"))
    design = bs.Stochastic(256, coding="unipolar", multiplier="counter", **unscaled)
    outputs = bs.Simulator(bs.Network([bs.DenseLayer(values)], (1,)), design).run(values).outputs
    assert 1 < abs(outputs - values * values.T).max() * 256 <= 4


def test_inputs_of_zero_add_nothing(rng):
    network = bs.Network([bs.DenseLayer(rng.normal(size=(9, 500)))], (500,))
    simulator = bs.Simulator(
        network, bs.Stochastic(256, multiplier="counter"), ranges={"dense1": 1}
    )
    assert not simulator.run(np.zeros((1, 500))).outputs.any()


def test_the_demo_keeps_its_accuracy():
    network, images, labels = bs.load_demo()
    simulator = bs.Simulator(network, bs.Stochastic(256, multiplier="counter"), images[:64])
    assert simulator.run(images[:200], labels[:200]).accuracy >= 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [({"coding": "bipolar"}, "not bipolar"), ({"inputs": bs.Lfsr(8)}, "compares with no numbers")],
)
def test_what_it_cannot_be_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bs.Stochastic(256, multiplier="counter", **options)
