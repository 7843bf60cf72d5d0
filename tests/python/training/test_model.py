"""A converted model, used as any module is."""

import io
import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import bitspike as bs
import bitspike.torch
from reference import assert_same_bits

GEO = bs.Stochastic.geo(32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def data():
    _, images, labels = bs.load_demo()
    return torch.tensor(images), torch.tensor(labels).long()


def fit(model, data, steps, rate=0.01):
    images, labels = data
    order = torch.Generator().manual_seed(0)
    optimiser = torch.optim.Adam(model.train().parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(700, (32,), generator=order)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    return model


def held_out_accuracy(simulator, data):
    return simulator.run(data[0][700:], data[1][700:]).accuracy


@pytest.fixture(scope="module")
def module(data):
    torch.manual_seed(0)
    layers = [nn.Conv2d(1, 8, 5, stride=2, bias=False), nn.BatchNorm2d(8), nn.ReLU()]
    layers += [nn.AvgPool2d(2), nn.Flatten(), nn.Linear(288, 10), nn.BatchNorm1d(10)]
    return fit(nn.Sequential(*layers), data, 150).eval()


@pytest.fixture(scope="module")
def converted(module, data):
    return bs.torch.convert(module, GEO, data[0][:64])


@pytest.fixture
def model(converted):
    return deepcopy(converted)


@pytest.fixture(scope="module")
def network(module, data):
    return bs.from_torch(module, data[0][:1])


def deployed(model, data):
    return model.eval()(data[0][:9]).detach().cpu().numpy()


@pytest.mark.parametrize(
    "design", [GEO, bs.Stochastic(64, adder="or"), bs.Fixed(2)], ids=["geo", "or", "fixed"]
)
def test_training_wins_back_most_of_what_a_cheap_design_loses(design, network, data):
    exact = held_out_accuracy(bs.Simulator(network, bs.Float()), data)
    untrained = held_out_accuracy(bs.Simulator(network, design, data[0][:64]), data)
    model = fit(bs.torch.convert(network, design, data[0][:64]), data, 100)
    assert untrained < exact - 0.15 < held_out_accuracy(model.simulator(), data)


def test_training_alone_does_so_too(network, data):
    model = bs.torch.convert(network, GEO, data[0][:64], tune=False)
    before = held_out_accuracy(model.simulator(), data)
    assert model.changes == []
    assert held_out_accuracy(fit(model, data, 100).simulator(), data) > max(before + 0.1, 0.7)


def test_eval_gives_the_simulators_bits_on_every_device(model, data, device):
    fit(model, data, 3)
    assert_same_bits(deployed(model, data), model.simulator(device).run(data[0][:9]).outputs)


def test_a_step_is_the_same_whatever_device_runs_the_engine(network, data, device):
    models = [bs.torch.convert(network, GEO, data[0][:8], at) for at in (device, "cpu")]
    assert_same_bits(*(deployed(fit(each, data, 2), data) for each in models))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")
def test_cuda_tensors(model, data):
    on_gpu = [each.cuda() for each in data]
    fit(model.cuda(), on_gpu, 30)
    assert model(on_gpu[0][:2]).is_cuda
    assert_same_bits(deployed(model, on_gpu), model.simulator("cpu").run(data[0][:9]).outputs)
    assert_same_bits(deployed(model, on_gpu), deployed(model.cpu(), data))
    assert held_out_accuracy(model.simulator(), data) > 0.6


def test_the_given_module_is_left_alone(module, data):
    before = deepcopy(module.state_dict())
    fit(bs.torch.convert(module, GEO, data[0][:16]), data, 2)
    assert not module.training
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_simulator_does_not_follow_further_training(model, data):
    simulator, before = model.simulator(), deployed(model, data)
    assert (deployed(fit(model, data, 3), data) != before).any()
    assert_same_bits(simulator.run(data[0][:9]).outputs, before)


def test_eval_changes_nothing_and_sees_a_change_through_data(model, data):
    state, before = deepcopy(model.state_dict()), deployed(model, data)
    model(data[0][:9] * 5).sum().backward()
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert model.layers["0"].weight.grad.abs().sum() > 0
    model.layers["0"].weight.data.neg_()
    assert (deployed(model, data) != before).any()


def through_state_dict(model, fresh):
    torch.save(model.state_dict(), file := io.BytesIO())
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return fresh


@pytest.mark.parametrize(
    "copy",
    [through_state_dict, lambda m, _: deepcopy(m), lambda m, _: pickle.loads(pickle.dumps(m))],
    ids=["state_dict", "deepcopy", "pickle"],
)
def test_a_copy_computes_and_trains_alike(copy, model, converted, data):
    other = copy(fit(model, data, 3), deepcopy(converted))
    assert_same_bits(deployed(other, data), deployed(model, data))
    assert_same_bits(*(deployed(fit(each, data, 2), data) for each in (model, other)))


@pytest.mark.parametrize("design", [GEO, bs.Fixed(4)], ids=["geo", "fixed"])
@pytest.mark.parametrize("last", [bs.ReluLayer(), bs.LifLayer(0.5, None)], ids=["plain", "neurons"])
def test_a_checkpoint_loads_into_a_model_that_other_samples_calibrated(design, last, rng):
    one, other = (bs.DenseLayer(rng.normal(size=(6, 6))) for _ in range(2))
    norm = bs.BatchNormLayer(np.zeros(6), np.full(6, 4))
    network = bs.Network([one, norm, bs.ClipLayer(0, 6), other, last], (6,))
    design = bs.Stochastic(32) if network.has_state and design == GEO else design
    samples = torch.tensor(rng.random((32, *[3] * network.has_state, 6)), dtype=torch.float32)
    model, fresh = (bs.torch.convert(network, design, each) for each in (samples, samples / 20))
    fresh.eval()(samples / 20)
    for mode in False, True:
        loaded = through_state_dict(model, fresh)
        assert torch.equal(loaded.train(mode)(samples), model.train(mode)(samples))


def test_gradients_accumulate(model, data):
    for part in model.modules():
        part.training = not isinstance(part, nn.modules.batchnorm._BatchNorm)
    whole = deepcopy(model)
    whole(data[0][:8]).square().sum().backward()
    for half in [model(each) for each in data[0][:8].split(4)]:
        half.square().sum().backward()
    for part, together in zip(model.parameters(), whole.parameters(), strict=True):
        torch.testing.assert_close(part.grad, together.grad, rtol=1e-3, atol=1e-3)


def test_double_precision_deploys_the_same(model, data):
    before = deployed(model, data)
    assert np.array_equal(deployed(model.double(), data), before)
    assert fit(model, data, 2)(data[0][:2]).dtype == torch.float64


def test_a_step_builds_no_simulator(model, data, monkeypatch):
    fit(model, data, 2)
    monkeypatch.setattr(bs.Simulator, "__init__", lambda *_, **__: pytest.fail("one was built"))
    fit(model, data, 2)


def test_weights_stay_within_an_unscaled_stream(model, data):
    layers = fit(model, data, 5, rate=5).simulator().network.layers
    assert max(np.abs(layers[name].weights).max() for name in ("0", "5")) == 1


def test_ranges_are_learnt_unless_they_are_given(network, data):
    model = bs.torch.convert(network, bs.Fixed(3), data[0][:64], ranges={"0": 0.75})
    before, after = model.simulator().ranges, fit(model, data, 5).simulator().ranges
    assert before["0"] == after["0"] == 0.75
    assert before["5"] != after["5"]


@pytest.mark.parametrize("folds", [True, False])
def test_batch_norm_trains_folded_and_unfolded(folds, network, data):
    design = bs.Stochastic(4096, fold_batch_norm=folds)
    plain, model = (
        bs.torch.convert(network, each, data[0][:64], tune=False) for each in (bs.Float(), design)
    )
    for each in plain, model:
        each(data[0][100:164]).square().mean().backward()
    for name in "0.weight", "1.norm.weight", "1.norm.bias":
        found, exact = (each.layers.get_parameter(name).grad for each in (model, plain))
        assert (found - exact).norm() < 0.2 * exact.norm()
    means = (each.layers["1"].norm.running_mean for each in (model, plain))
    torch.testing.assert_close(*means, rtol=0.02, atol=0.005)


def test_in_float_it_trains_as_the_module_does(module, data):
    def losses(model):
        optimiser = torch.optim.SGD(model.train().parameters(), 0.1)
        for images, labels in zip(*(each[:96].split(32) for each in data), strict=True):
            optimiser.zero_grad()
            (loss := nn.functional.cross_entropy(model(images), labels)).backward()
            optimiser.step()
            yield loss.item()

    found = list(losses(bs.torch.convert(module, bs.Float(), data[0][:4])))
    assert found == pytest.approx(list(losses(deepcopy(module))), rel=1e-4)


def test_plain_sgd_works_at_the_float_modules_rate(data):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(1, 8, 5, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
    module = fit(module + nn.Sequential(nn.Flatten(), nn.Linear(288, 10)), data, 150)
    model = bs.torch.convert(module, GEO, data[0][:64])
    before = held_out_accuracy(model.simulator(), data)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for rows in torch.randint(700, (50, 32)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(data[0][rows]), data[1][rows]).backward()
        optimiser.step()
    assert held_out_accuracy(model.simulator(), data) > max(before - 0.03, 0.6)


@pytest.mark.parametrize("seed", range(2))
def test_a_new_module_does_not_start_with_full_adders(seed, data):
    torch.manual_seed(seed)
    module = nn.Sequential(nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.MaxPool2d(2))
    model = bs.torch.convert(
        module + nn.Sequential(nn.Flatten(), nn.Linear(288, 10)), GEO, data[0][:64]
    )
    assert held_out_accuracy(fit(model, data, 150).simulator(), data) > 0.5


@pytest.mark.parametrize("design", [bs.Fixed(2), bs.Stochastic(64, adder="or")], ids=str)
def test_an_average_pool_rounds_in_training_as_the_hardware_does(design, data):
    model = fit(bs.torch.convert(bs.load_demo()[0], design, data[0][:16]), data, 3)
    gap = model(data[0][:50]) - model.eval()(data[0][:50])
    assert (gap.abs().amax(1) < 1e-4).float().mean() > 0.9


def test_a_folded_norm_starts_as_it_is_deployed_where_weights_are_unscaled(network, data):
    design = bs.Stochastic(1024, weight_levels=bs.Levels(scale="none"))
    model = bs.torch.convert(network, design, data[0][:64])
    trained, built = model(data[0][:700]), model.eval()(data[0][:700])
    assert (trained - built).std() < 0.2 * built.std()


def test_checkpoints_can_be_averaged(network, data):
    model = bs.torch.convert(network, bs.Fixed(4), data[0][:16], ranges={"0": 0.75})
    before = deployed(model, data)
    model.load_state_dict({name: sum([each] * 4) / 4 for name, each in model.state_dict().items()})
    assert_same_bits(deployed(model, data), before)


def test_a_recomputed_pass_has_the_same_draw_and_outputs_can_change_in_place():
    network = bs.Network([bs.DenseLayer(np.linspace(-1, 1, 64).reshape(4, 16))], (16,))
    design = bs.Stochastic(16, inputs=bs.Philox(1), weights=bs.Philox(2))
    inputs = torch.linspace(0, 1, 48).reshape(3, 16)
    model = bs.torch.convert(network, design, inputs)
    assert list(model.layers) == ["dense1"]
    found = []
    for run in model, lambda values: checkpoint(model, values, use_reentrant=False):
        torch.manual_seed(0)
        found.append(torch.autograd.grad(run(inputs).relu_().sum(), list(model.parameters())))
    torch.testing.assert_close(*found)


def test_frozen_parameters_stay_frozen(module, data):
    frozen = deepcopy(module)
    frozen[0].requires_grad_(False)
    model = bs.torch.convert(frozen, bs.Fixed(4), data[0][:16])
    before = deepcopy(model)
    fit(model, data, 2)
    assert torch.equal(model.layers["0"].weight, before.layers["0"].weight)
    assert not torch.equal(model.layers["5"].weight, before.layers["5"].weight)


def passes(design, **options):
    """Two in training of each of two models, then two in eval()."""
    network = bs.Network([bs.DenseLayer(np.linspace(-1, 1, 64).reshape(4, 16))], (16,))
    inputs = torch.linspace(0, 1, 48).reshape(3, 16)
    one, other = (bs.torch.convert(network, design, inputs, tune=False, **options) for _ in "ab")
    found = []
    for model in one, other:
        torch.manual_seed(0)
        found += [model(inputs), model(inputs)]
    return [each.tolist() for each in (*found, one.eval()(inputs), one(inputs))]


def test_philox_draws_anew_at_each_step_reproducibly():
    design = bs.Stochastic(32, inputs=bs.Philox(1), weights=bs.Philox(2))
    first, second, first_again, second_again, one, other = passes(design)
    assert first == first_again != second == second_again
    assert one == other


@pytest.mark.parametrize("redraw", [False, True])
def test_faults_are_one_chips_or_any_chips(redraw):
    design = bs.Stochastic(32, faults=bs.Faults(stuck_at_1=0.2, on="weights"))
    first, second, first_again, _, deployed, _ = passes(design, redraw_faults=redraw)
    assert first == first_again
    assert (first == second == deployed) != redraw


def test_training_against_faults_mends_them(network, data):
    design = bs.Fixed(8, faults=bs.Faults(stuck_at_1=0.05, on="stored_weights"))
    model = bs.torch.convert(network, design, data[0][:64], tune=False)
    before = held_out_accuracy(model.simulator(), data)
    assert held_out_accuracy(fit(model, data, 100).simulator(), data) > max(before + 0.1, 0.7)


def test_bad_arguments(model, module, data):
    with pytest.raises(TypeError, match="needs calibration"):
        bs.torch.convert(module, GEO)
    with pytest.raises(TypeError, match="converted already"):
        bs.torch.convert(model, GEO, data[0][:4])
    with pytest.raises(TypeError, match="tune=True needs calibration"):
        bs.torch.convert(model.simulator().network, GEO, tune=True)
    with pytest.raises(ValueError, match="give the batch alone"):
        bs.torch.convert(module, GEO, [each[:4] for each in data])
    with pytest.raises(ValueError, match=r"does not take calibration samples of shape \(28, 28\)"):
        bs.torch.convert(module, GEO, list(data[0][:4]))
    with pytest.raises(ValueError, match="sample 1 "):
        model(torch.stack([data[0][0], data[0][1] * np.nan]))
    with pytest.raises(ValueError, match="needs a design with faults"):
        bs.torch.convert(module, GEO, data[0][:4], redraw_faults=True)
    with pytest.raises(ValueError, match=r"shape \(batch, 1, 28, 28\)"):
        model(data[0][:4, 0])
    model.layers["0"].weight.data[0] = np.nan
    with pytest.raises(ValueError, match="layer '0'"):
        model.simulator()
