import numpy as np
import pytest

import bitspike as bs
import reference
from reference import assert_same_bits


def one_neuron(weights, design, device):
    network = bs.Network([bs.DenseLayer([weights])], (len(weights),))
    return bs.Simulator(network, design, device=device, ranges={"dense1": 1})


@pytest.mark.parametrize(
    "design",
    [
        bs.Fixed(2),
        bs.Fixed(5),
        bs.Fixed(8),
        bs.Fixed(16),
        bs.Fixed(12, weight_bits=3),
        bs.Fixed(activation_bits=16),
    ],
    ids=repr,
)
@pytest.mark.parametrize("rule", reference.RANGE_RULES)
def test_every_signal_is_what_the_manual_says(device, cnn, images, design, rule):
    simulator = bs.Simulator(cnn, design, images[:2], device, range_rule=rule)
    expected = reference.run_quantised(simulator, images)
    result = simulator.run(images, record=cnn.names)
    reference.assert_same_signals(result, expected)
    assert_same_bits(simulator.run(images).outputs, expected["dense1"]["output"])


def test_error_falls_with_width(cnn, images):
    exact = reference.run_float64(cnn, images)[-1]
    errors = [
        np.abs(bs.Simulator(cnn, bs.Fixed(n), images).run(images).outputs - exact).mean()
        for n in (4, 8, 12, 16)
    ]
    assert all(np.divide(errors[:-1], errors[1:]) > 8)


@pytest.mark.parametrize(
    ("overflow", "sums"), [("saturate", [15 - 9, -16 + 9, 3]), ("wrap", [18 - 32, 32 - 18, 3])]
)
def test_a_limited_accumulator_overflows_after_each_product(device, overflow, sums):
    design = bs.Fixed(3, accumulator_bits=5, overflow=overflow)
    result = one_neuron([1, 1, 1, -1], design, device).run(
        [[1] * 4, [-1] * 4, [1 / 3, 0, 0, 0]], record="dense1"
    )
    assert result.records["dense1"].sums.ravel().tolist() == sums
    assert result.overflows == {"dense1": 2}


def test_a_wide_enough_accumulator_reports_no_overflow(device):
    ones = np.ones(1100)
    result = one_neuron(ones, bs.Fixed(16, accumulator_bits=42), device).run(
        [ones], record="dense1"
    )
    assert (result.records["dense1"].sums, result.overflows) == (1100 * 32767**2, {"dense1": 0})
    result = one_neuron(ones, bs.Fixed(16, accumulator_bits=41), device).run(
        [ones], record="dense1"
    )
    assert (result.records["dense1"].sums, result.overflows) == (2**40 - 1, {"dense1": 1})


def test_designs_mix_without_leaving_the_integers(device, tmp_path, cnn, images):
    layers = {"conv1": bs.Fixed(14, accumulator_bits=30), "dense1": bs.Fixed(16)}
    simulator = bs.Simulator(cnn, bs.Stochastic(8192, layers=layers), images, device)
    assert "Fixed(weight_bits=14, activation_bits=14, accumulator_bits=30" in str(simulator)
    result = simulator.run(images, record=cnn.names, trace=tmp_path / "mixed.h5")
    assert {result.records[name].output.dtype.name for name in cnn.names[:-1]} == {"int32"}
    np.testing.assert_allclose(result.outputs, reference.run_float64(cnn, images)[-1], atol=0.2)
    assert bs.verify(tmp_path / "mixed.h5", "cpu:scalar").ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bits": 1}, "bits must be from 2 to 16, not 1"),
        ({"weight_bits": 17}, "weight_bits must be from 2 to 16"),
        ({"accumulator_bits": 64}, "accumulator_bits must be from 2 to 62"),
        ({"overflow": "clamp"}, "'saturate', 'wrap'"),
        ({"overflow": "wrap"}, "only if accumulator_bits"),
    ],
)
def test_bad_designs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        bs.Fixed(**arguments)
