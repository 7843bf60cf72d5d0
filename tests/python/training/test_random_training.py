"""Random networks of every kind of layer, under random designs."""

import numpy as np
import pytest
import torch

import bitspike as bs
import bitspike.torch
from random_cases import random_case
from random_networks import Builder, Dice
from reference import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def usable_cases(seeds):
    for seed in seeds:
        case = random_case(seed, may_be_quantised=False)
        if not case.large and np.isfinite(case.calibration).all():
            try:
                arguments = case.network, case.design, case.calibration
                yield seed, case, bs.Simulator(*arguments, "cpu", input_spikes=case.input_spikes)
            except ValueError:
                continue


def batches_of_seeds(count):
    return pytest.mark.parametrize("seeds", [range(at, at + 25) for at in range(0, count, 25)])


@batches_of_seeds(150)
def test_what_is_trained_is_what_is_deployed(seeds, tmp_path):
    trained = 0
    for seed, case, _ in usable_cases(seeds):
        arguments = case.network, case.design, case.calibration, "cpu"
        try:
            model = bs.torch.convert(*arguments, input_spikes=case.input_spikes, tune=seed % 2 == 0)
        except ValueError as error:
            assert str(error).startswith("cannot train layer"), seed
            continue
        inputs = torch.tensor(np.concatenate([case.calibration] * 2), dtype=torch.float32)
        outputs = model(inputs.requires_grad_())
        outputs.tanh().sum().backward()
        gradients = [each.grad for each in model.parameters() if each.grad is not None]
        assert all(each.isfinite().all() for each in [inputs.grad, *gradients]), seed
        if gradients:
            torch.optim.Adam(model.parameters()).step()

        simulator = model.simulator()
        simulator.network.save(tmp_path / "trained.h5")
        again = bs.Simulator(
            bs.load(tmp_path / "trained.h5"),
            case.design,
            device="cpu:scalar",
            ranges=simulator.ranges,
            input_spikes=case.input_spikes,
        )
        assert_same_bits(model.eval()(inputs).detach().numpy(), again.run(inputs).outputs)
        trained += 1
    assert trained >= 8


@batches_of_seeds(150)
def test_layer_by_layer_it_computes_what_the_whole_simulator_does(seeds):
    alike = []
    for _, case, simulator in usable_cases(seeds):
        arguments = case.network, case.design, None, "cpu"
        try:
            model = bs.torch.convert(
                *arguments, ranges=simulator.ranges, input_spikes=case.input_spikes
            )
        except ValueError:
            continue
        inputs = torch.tensor(case.calibration, dtype=torch.float32)
        whole = model.eval()(inputs)
        model.layers.training = True
        alike.append(model(inputs).allclose(whole, 1e-3, 1e-4, equal_nan=True))
    # The eighths among the random values make ties.
    assert np.mean(alike) > 0.9


@batches_of_seeds(150)
def test_a_tuned_simulator_is_never_worse_on_its_calibration(seeds):
    better = 0
    for seed, case, default in usable_cases(seeds):
        samples = case.calibration
        tuned = bs.tune(case.network, case.design, samples, "cpu", input_spikes=case.input_spikes)
        exact = bs.Simulator(case.network, bs.Float(), device="cpu").run(samples)

        def judged(simulator, samples=samples, exact=exact):
            result = simulator.run(samples)
            missed = result.outputs.astype(float) - exact.outputs
            missed = missed.sum(1) if simulator.network.has_state else missed
            return np.mean(missed**2), np.sum(result.predictions == exact.predictions)

        (error, same), (usual_error, usually_same) = judged(tuned), judged(default)
        assert error <= usual_error * (1 + 1e-9) and same >= usually_same, seed
        assert bool(tuned.changes) == (error < usual_error * (1 - 1e-9)), seed
        better += bool(tuned.changes)
    assert better >= 3


@batches_of_seeds(100)
def test_in_float_each_layer_has_the_outputs_and_slopes_of_the_simulator(seeds):
    close = 0
    for seed in seeds:
        dice = Dice(seed, 2)
        network = Builder(dice, dice.pick("plain", "plain", "sequence"), False, True).network()
        simulator = bs.Simulator(network, bs.Float(), device="cpu")
        values, way = dice.rng.normal(size=(2, 2, *[3] * network.has_state, *network.input_shape))
        model = bs.torch.convert(network, bs.Float(), device="cpu")
        for part in model.modules():
            part.training = not isinstance(part, torch.nn.modules.batchnorm._BatchNorm)
        inputs = torch.tensor(values, requires_grad=True)
        outputs = model(inputs)
        expected = simulator.run(values).outputs
        np.testing.assert_allclose(outputs.detach(), expected, 1e-3, 1e-4, err_msg=str(seed))

        pull = dice.rng.normal(size=expected.shape)
        (outputs * torch.tensor(pull)).sum().backward()
        above, below = (simulator.run(values + step * way).outputs for step in (1e-3, -1e-3))
        slope = np.sum((above - below) * pull) / 2e-3
        close += np.sum(inputs.grad.numpy() * way) == pytest.approx(slope, rel=0.03, abs=0.03)
    # A few steps cross the corner of a ReLU or a pool.
    assert close >= 22
