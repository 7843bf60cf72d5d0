"""The neuron models and two recurrent networks, against answers that Brian2 gave."""

import importlib.util

import numpy as np
import pytest

import bitspike as bs

each_model = pytest.mark.parametrize("model", bs.neurons.__all__)
each_design = pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(8)], ids=["float", "fixed"])


@pytest.fixture(scope="module")
def stored(repository):
    with np.load(repository / "tests/exports/brian.npz") as file:
        arrays = dict(file)
    return lambda group: {
        key.removeprefix(f"{group}/"): value
        for key, value in arrays.items()
        if key.startswith(f"{group}/")
    }


@pytest.fixture(scope="module")
def networks(repository):
    path = repository / "benchmarks/brian_networks.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def driven(layer, inputs, design, device):
    """The inputs lie side by side, and each edge cuts its own out of them."""
    size, count = inputs[layer.inputs[0]].shape[1], len(layer.inputs)
    cuts = {
        name: bs.PadLayer((-at * size,), ((at + 1 - count) * size,))
        for at, name in enumerate(layer.inputs)
    }
    edges = [edge for name in cuts for edge in (("input", name), (name, "cells"))]
    network = bs.Network(cuts | {"cells": layer}, (count * size,), edges=edges)
    joined = np.hstack([inputs[name] for name in layer.inputs])
    return bs.Simulator(network, design, joined[None], device).run(joined[None], record="cells")


def assert_as_in_brian(model, layer, design, device, stored, neurons=slice(None)):
    inputs = {name: values[:, neurons] for name, values in stored(f"{model}/inputs").items()}
    result = driven(layer, inputs, design, device)
    spikes = stored(model)["spikes"][:, neurons]
    assert spikes.sum(axis=0).min() >= 2
    np.testing.assert_array_equal(result.outputs[0], spikes)
    assert not any(result.overflows.values())

    record, variables = result.records["cells"], stored(f"{model}/variables")
    assert set(variables) == set(layer.state)
    for name, expected in variables.items():
        stride = len(spikes) // len(expected)
        found = record.variables[name][0, stride - 1 :: stride] * record.scales.get(name, 1)
        share = 1e-5 if isinstance(design, bs.Float) else 2e-4
        if (model, name) == ("izhikevich", "v"):  # The upswing of a spike magnifies rounding.
            share *= 50
        np.testing.assert_allclose(
            found, expected[:, neurons], rtol=0, atol=share * np.ptp(expected), err_msg=name
        )


@each_design
@each_model
def test_parameters_by_neuron_give_brians_spikes_and_variables(model, design, device, stored):
    layer = getattr(bs.neurons, model)(
        dt=float(stored(model)["dt"]), **stored(f"{model}/parameters")
    )
    assert_as_in_brian(model, layer, design, device, stored)


@each_design
@each_model
def test_the_defaults_are_brians_first_neuron(model, design, stored):
    assert_as_in_brian(model, getattr(bs.neurons, model)(), design, "cpu", stored, slice(1))


@pytest.mark.parametrize(("model", "steps_off"), [("adex", 0), ("conductance_lif", 1)])
def test_models_in_si_units_give_brians_spikes(model, steps_off, device, stored):
    def in_si(name, values):
        pico, nano = ("c", "b", "x"), ("g_leak", "a", "exc", "inh")
        return values * (1e-12 if name in pico else 1e-9 if name in nano else 1e-3)

    parameters, inputs = (
        {name: in_si(name, own) for name, own in stored(f"{model}/{group}").items()}
        for group in ("parameters", "inputs")
    )
    layer = getattr(bs.neurons, model)(dt=1e-4, **parameters)
    result = driven(layer, inputs, bs.Fixed(8), device)
    for ours, theirs in zip(result.outputs[0].T, stored(model)["spikes"].T, strict=True):
        np.testing.assert_allclose(np.flatnonzero(ours), np.flatnonzero(theirs), 0, steps_off)
    assert not any(result.overflows.values())


def test_a_resonator_can_be_reset_to_rest():
    pulse = np.eye(300, 1) * 2
    result = driven(bs.neurons.resonate_and_fire(v_reset=0), {"x": pulse}, bs.Float(), "cpu")
    (step,) = result.outputs.ravel().nonzero()[0]
    assert not result.records["cells"].variables["v"][0, step:].any()


@each_design
@pytest.mark.parametrize("way", ["with_one_input", "with_two_inputs"])
@pytest.mark.parametrize("name", ["CUBA", "COBA"])
def test_recurrent_networks_fire_as_in_brian(name, way, design, stored, networks):
    given = stored(name)
    expected, circuit = given.pop("spikes"), networks.Circuit(name, **given)
    network, silence = getattr(networks, way)(circuit), np.zeros((1, circuit.size))
    simulator = bs.Simulator(network, design, silence, "cpu", calibration_steps=100)
    spikes = simulator.run(silence, steps=len(expected)).outputs[0]
    assert expected[-100:].any()
    assert networks.steps_alike(spikes, expected) >= (
        2000 if isinstance(design, bs.Float) else 1000
    )
    networks.require_alike(name, spikes, expected)


def test_the_benchmark_stops_at_an_early_spike_or_another_rate(stored, networks):
    expected = stored("COBA")["spikes"]
    early, silenced = expected.copy(), expected.copy()
    early[150, 0] ^= True
    silenced[1500:] = False
    with pytest.raises(SystemExit, match="differ in step 150"):
        networks.require_alike("COBA", early, expected)
    with pytest.raises(SystemExit, match="the rate is"):
        networks.require_alike("COBA", silenced, expected)


def test_one_input_refuses_counts_that_would_carry(networks):
    crowded = networks.Circuit("CUBA", np.ones((160, 160), bool), *np.zeros((3, 160)))
    with pytest.raises(ValueError, match="fewer than 127 excitatory"):
        networks.with_one_input(crowded)
