"""Gradients through time, against autograd through neurons that are written out in PyTorch."""

from math import pi

import numpy as np
import pytest
import torch

import bitspike as bs
import bitspike.torch

INPUTS, NEURONS, STEPS = 7, 5, 12
KINDS = {
    "to a value": {"decay": 0.8, "v_reset": -0.25, "v_leak": 0.1},
    "subtracting": {"decay": 0.9, "reset": "subtract", "gain": 1.5},
    "a step late": {"decay": 0.9, "reset": "subtract_next_step"},
    "with a current": {"decay": 0.7, "current_decay": 0.5, "current_gain": 0.8},
    "with a floor": {"decay": 0.95, "reset": "subtract", "v_floor": -0.25},
    "refractory": {"decay": 0.9, "refractory": 2},
}


def fire(voltage, swing):
    smooth = torch.atan(pi * (voltage - 1) / swing) / pi
    return (voltage > 1).float() + smooth - smooth.detach()


def written_out(lif, inputs, forward, back):
    voltage = current = spikes = wait = torch.zeros(len(inputs), NEURONS)
    outputs = []
    for step in inputs.unbind(1):
        drive = step @ forward.T + (0 if back is None else spikes @ back.T)
        if lif.current_decay is not None:
            drive = current = lif.current_decay * current + lif.current_gain * drive
        risen = lif.decay * voltage + lif.gain * drive + (1 - lif.decay) * lif.v_leak
        if lif.reset == "subtract_next_step":
            risen = risen - spikes.detach()
        voltage = torch.where(wait == 0, risen, voltage)
        spikes = fire(voltage, 1 - lif.v_reset) * (wait == 0)
        if lif.reset == "value":
            voltage = torch.where(spikes > 0.5, lif.v_reset, voltage)
        elif lif.reset == "subtract":
            voltage = voltage - spikes.detach()
        if lif.v_floor is not None:
            voltage = voltage.clamp(min=lif.v_floor)
        wait = torch.where(spikes > 0.5, lif.refractory, (wait - 1).clamp(min=0))
        outputs.append(spikes)
    return torch.stack(outputs, 1)


@pytest.mark.parametrize(
    "design",
    [bs.Float(), bs.Fixed(16, state_bits=24, coefficient_bits=16)],
    ids=["float", "integers"],
)
@pytest.mark.parametrize("has_loop", [False, True], ids=["forward", "loop"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_gradients_of_weights_and_inputs(kind, has_loop, design, rng):
    lif = bs.LifLayer(v_initial=0, **KINDS[kind])
    weights = {"ahead": rng.normal(0.1, 0.5, (NEURONS, INPUTS))}
    edges = [("input", "ahead"), ("ahead", "lif")]
    if has_loop:
        weights["back"] = rng.normal(0, 0.4, (NEURONS, NEURONS))
        edges += [("lif", "back"), ("back", "lif")]
    layers = {name: bs.DenseLayer(each) for name, each in weights.items()} | {"lif": lif}
    network = bs.Network(layers, (INPUTS,), edges=edges, output="lif")
    ranges = None if design == bs.Float() else {"ahead": 1.0}
    model = bs.torch.convert(network, design, ranges=ranges)

    inputs = torch.tensor(rng.random((3, STEPS, INPUTS)), dtype=torch.float32, requires_grad=True)
    pull = torch.tensor(rng.normal(size=(3, STEPS, NEURONS)))
    own = {name: torch.tensor(each).float().requires_grad_() for name, each in weights.items()}
    expected, found = written_out(lif, inputs, own["ahead"], own.get("back")), model(inputs)
    assert 0.05 < found.mean() < 0.95
    torch.testing.assert_close(found, expected)
    trained = [model.layers[name].weight for name in own]
    torch.testing.assert_close(
        torch.autograd.grad((found * pull).sum(), [inputs, *trained]),
        torch.autograd.grad((expected * pull).sum(), [inputs, *own.values()]),
        rtol=0.02,
        atol=0.05,
    )


def test_an_integrator_has_its_true_gradient(rng):
    network = bs.Network([bs.LifLayer(0.5, None, current_decay=0.25)], (1,))
    simulator = bs.Simulator(network, bs.Float())
    inputs = torch.zeros(1, 6, 1, requires_grad=True)
    bs.torch.convert(network, bs.Float())(inputs)[0, -1].sum().backward()
    impulses = simulator.run(np.eye(6)[:, :, None]).outputs[:, -1]
    np.testing.assert_allclose(inputs.grad[0], impulses, rtol=1e-6)
