"""Export small spiking networks with one tool, and keep what that tool computes with them.

Sinabs, Rockpool and Norse 1.1 need nir 1.0.4 and nirtorch 2.0.2; snnTorch, SpikingJelly and Norse's
main branch need nir 1.0.8 and nirtorch 2.6. Each case also holds the arguments with which bitspike
must load it.
"""

import argparse
import json
import math
from pathlib import Path

import nir
import numpy as np
import torch
from torch import nn

SAMPLES, STEPS = 3, 30


def between(low, high, *shape):
    return low + (high - low) * torch.rand(shape)


def stronger(module, factor):
    """So that every layer fires."""
    with torch.no_grad():
        module.weight.abs_().sub_(0.6 * module.weight.mean()).mul_(factor)
    return module


def dense(inputs, outputs, factor=3, bias=True):
    return stronger(nn.Linear(inputs, outputs, bias), factor)


def spikes(*shape):
    return (torch.rand(SAMPLES, STEPS, *shape) < 0.3).float()


def stepwise(step, inputs):
    return torch.stack([step(inputs[:, at]) for at in range(STEPS)], 1)


def snntorch_cases():
    import snntorch as snn
    from snntorch.export_nir import export_to_nir

    def neurons(kind, *shape, beta=None, **more):
        if "Synaptic" in kind.__name__:
            more["alpha"] = between(0.3, 0.8, *shape)
        beta = between(0.5, 0.95, *shape) if beta is None else torch.tensor(beta)
        more.setdefault("threshold", between(0.8, 1.5, *shape))
        return kind(beta=beta, init_hidden=True, **more)

    def case(shape, *modules, **options):
        model, inputs = nn.Sequential(*modules), spikes(*shape)
        outputs = stepwise(model, inputs)
        graph = export_to_nir(model, inputs[:, 0], ignore_dims=[0])
        return graph, inputs, outputs, {"preset": "snntorch", **options}

    def around(middle, **options):
        return case([9], dense(9, 6), middle, **options)

    zero = {"reset_mechanism": "zero"}
    yield (
        "leaky",
        case(
            [3, 4],
            nn.Flatten(),
            dense(12, 7),
            neurons(snn.Leaky, 7),
            dense(7, 4, bias=False),
            neurons(snn.Leaky, 4),
        ),
    )
    yield "leaky_zero", around(neurons(snn.Leaky, 6, **zero), reset="value")
    yield (
        "leaky_undelayed",
        case([9], dense(9, 6, 1), neurons(snn.Leaky, 6, reset_delay=False), reset="subtract"),
    )
    # A spike brings these to exactly their threshold. Some decays are at or past their limits.
    betas = [0, 1, -0.2, 1.1, *np.linspace(0.05, 0.99, 40).tolist()]
    fan_out = nn.Linear(1, 44, bias=False)
    fan_out.weight.fill_(1)
    yield "leaky_ties", case([1], fan_out, neurons(snn.Leaky, beta=betas, threshold=torch.ones(44)))
    yield "synaptic", around(neurons(snn.Synaptic, 6))
    yield "synaptic_zero", around(neurons(snn.Synaptic, 6, **zero), reset="value")
    yield "rleaky", around(neurons(snn.RLeaky, 6, linear_features=6))
    yield "rleaky_one_to_one", around(neurons(snn.RLeaky, 6, all_to_all=False, V=between(-1, 1, 6)))
    yield (
        "rsynaptic",
        case(
            [9],
            dense(9, 6, 1),
            neurons(snn.RSynaptic, 6, linear_features=6),
            dense(6, 3),
            neurons(snn.RSynaptic, 3, linear_features=3),
        ),
    )
    yield (
        "images",
        case(
            [2, 9, 8],
            stronger(nn.Conv2d(2, 3, 2, padding="same"), 3),
            neurons(snn.Leaky, 3, 9, 8),
            nn.AvgPool2d(2),
            stronger(
                nn.Conv2d(3, 4, 3, stride=(2, 1), padding=(1, 2), dilation=(1, 2), bias=False), 3
            ),
            neurons(snn.Synaptic, 4, 2, 4),
            nn.Flatten(),
            dense(32, 5, 1),
            neurons(snn.Leaky, 5),
        ),
    )
    yield (
        "mixed_zero",
        case(
            [9],
            dense(9, 6),
            neurons(snn.RLeaky, 6, linear_features=6, **zero),
            dense(6, 5),
            neurons(snn.Leaky, 5, **zero),
            dense(5, 4),
            neurons(snn.RSynaptic, 4, linear_features=4, **zero),
            reset="value",
        ),
    )
    yield (
        "rleaky_first",
        case([6], neurons(snn.RLeaky, 6, linear_features=6), dense(6, 4), neurons(snn.Leaky, 4)),
    )
    graded = neurons(snn.Leaky, 6, graded_spikes_factor=0.5)
    last = neurons(snn.Leaky, 4, reset_mechanism="zero")
    options = {"spike_height": {"1": 0.5}, "reset": {"3": "value"}}
    yield "graded", case([9], dense(9, 6), graded, dense(6, 4), last, **options)


def import_norse():
    torch.jit.script = lambda function: function  # Norse 1.1 needs it, and PyTorch 2.16 has none
    import norse.torch as norse

    return norse


def run_norse(model, inputs):
    outputs, state = [], None
    for at in range(STEPS):
        output, state = model(inputs[:, at], state)
        outputs.append(output)
    return torch.stack(outputs, 1)


def norse_cases():
    norse = import_norse()

    def case(shape, *modules, example=slice(1), scale=1, **options):
        model, inputs = norse.SequentialState(*modules), spikes(*shape)
        # The exporter multiplies every time constant by its own dt.
        graph = norse.to_nir(model, inputs[example, 0], dt=scale)
        return graph, inputs, run_norse(model, inputs), {"preset": "norse", **options}

    def box(size):
        rate, rest = between(100, 600, size), between(-0.1, 0.1, size)
        return norse.LIFBoxCell(norse.LIFBoxParameters(rate, rest * 0, between(0.5, 1, size)))

    yield "lif", case([9], dense(9, 6), norse.LIFCell(), dense(6, 4, bias=False), norse.LIFCell())
    yield "box", case([9], dense(9, 6, 6), box(6), dense(6, 4), norse.LIBoxCell(), example=slice(3))
    yield (
        "images",
        case(
            [2, 6, 5],
            stronger(nn.Conv2d(2, 3, (3, 2), padding=1), 2),
            norse.IAFCell(),
            stronger(nn.Conv2d(3, 2, 3, stride=2), 12),
            norse.LIFBoxCell(),
            example=0,
        ),
    )
    for name, modules in norse_cells_off_zero(norse):
        lost = {"v_reset": {"iaf": -0.5, "leak": {"1": 0.25}}[name]}
        yield name, case([9], *modules, scale=1e-3, **lost)


def norse_cells_off_zero(norse):
    def cell(kind, size, **more):
        usual = getattr(norse, f"{kind}Parameters")()
        numbers = {
            name: getattr(usual, name)
            for name in ("tau_mem_inv", "tau_syn_inv", "v_th", "v_leak", "v_reset")
            if hasattr(usual, name)
        }
        each = {name: value * torch.ones(size) for name, value in (numbers | more).items()}
        return getattr(norse, f"{kind}Cell")(getattr(norse, f"{kind}Parameters")(**each))

    yield "iaf", [dense(9, 6, 1), cell("IAF", 6, v_reset=-0.5)]
    yield (
        "leak",
        [
            dense(9, 6),
            cell("LIF", 6, v_leak=0.5, v_reset=0.25),
            dense(6, 5, 12),
            cell("LIFBox", 5, v_leak=0.5),
            dense(5, 4),
            cell("LIBox", 4, v_leak=0.5),
        ],
    )


def norse_main_cases():
    norse = import_norse()
    for name, modules in norse_cells_off_zero(norse):
        model, inputs = norse.SequentialState(*modules), spikes(9)
        yield name, (norse.to_nir(model), inputs, run_norse(model, inputs), {"preset": "norse"})


def rockpool_cases():
    from rockpool.nn.combinators import Sequential
    from rockpool.nn.modules import ExpSynTorch, LIFTorch, LinearTorch
    from rockpool.nn.modules.torch.nir import to_nir

    def case(*modules):
        model, inputs = Sequential(*modules), spikes(9)
        outputs = model(inputs)[0]
        return to_nir(model, inputs), inputs, outputs, {"preset": "rockpool"}

    def linear(*shape, **more):
        return LinearTorch(shape, weight=between(-0.3, 0.5, *shape), **more)

    yield "lif", case(linear(9, 6), LIFTorch(6), linear(6, 4, has_bias=True), LIFTorch(4))
    # Some time constants are below the step.
    dt, times = 1 / 300, {"tau_mem": between(2e-3, 3e-2, 6), "tau_syn": between(2e-3, 8e-3, 6, 1)}
    neurons = LIFTorch(6, threshold=between(0.2, 1, 6), dt=dt, **times)
    yield "synapse", case(linear(9, 6), neurons, linear(6, 4), ExpSynTorch(4, dt=dt))


def sinabs_cases():
    import sinabs
    import sinabs.layers as sl
    from sinabs.activation import MembraneReset, SingleSpike

    def case(shape, *modules, squeezed=False, **options):
        model, inputs = nn.Sequential(*modules), spikes(*shape)
        rows = inputs.flatten(0, 1) if squeezed else inputs
        outputs = model(rows).unflatten(0, (SAMPLES, STEPS)) if squeezed else model(rows)
        return sinabs.to_nir(model, rows), inputs, outputs, {"preset": "sinabs", **options}

    def iaf():
        return sl.IAFSqueeze(batch_size=SAMPLES, min_v_mem=-1)

    signed = nn.Linear(9, 6)
    signed.weight.mul_(8)
    single = sl.IAF(spike_fn=SingleSpike, reset_fn=MembraneReset())
    yield "iaf", case([9], signed, sl.IAF(), dense(6, 4), sl.IAF(), v_floor=-math.inf)
    yield "iaf_floor", case([9], signed, sl.IAF(min_v_mem=-1))
    yield "iaf_single", case([9], signed, single, reset="value", max_spikes=1, v_floor=-math.inf)
    yield "lif", case([9], dense(9, 6, 12), sl.LIF(3.0), dense(6, 4), sl.ExpLeak(5.0))
    yield (
        "images",
        case(
            [2, 9, 8],
            stronger(nn.Conv2d(2, 4, 3, padding=1, groups=2, bias=False), 3),
            iaf(),
            sl.SumPool2d((3, 2), (2, 2)),
            stronger(nn.Conv2d(4, 3, 2, padding="valid"), 1),
            iaf(),
            nn.Flatten(),
            nn.Linear(27, 5),
            iaf(),
            squeezed=True,
        ),
    )
    graph, *rest = case(
        [2, 11],
        stronger(nn.Conv1d(2, 4, 4, padding="same"), 3),
        iaf(),
        stronger(nn.Conv1d(4, 3, 3, stride=2, padding=1, dilation=2), 2),
        iaf(),
        squeezed=True,
    )
    # Sinabs leaves these out, and nir 1.0.4 can neither infer them nor write a file without them.
    graph.nodes["0"].input_shape = graph.nodes["2"].input_shape = 11
    yield "rows", (graph, *rest)
    modules = [dense(9, 6, 8), sl.LIF(3.0, tau_syn=2.0), dense(6, 4, 1), sl.IAF(tau_syn=0.8)]
    yield "currents", case([9], *modules, tau_syn={"1": 2, "3": 0.8}, v_floor=-math.inf)


def spikingjelly_cases():
    from spikingjelly.activation_based import functional, neuron, nir_exchange

    def case(shape, *modules, dt=1e-4):
        model, inputs = nn.Sequential(*modules), spikes(*shape)
        outputs = stepwise(model, inputs)
        functional.reset_net(model)
        graph = nir_exchange.export_to_nir(model, inputs[:, 0], dt=dt)
        return graph, inputs, outputs, {"preset": "spikingjelly"}

    yield "ties", case([9], neuron.IFNode(v_threshold=2.0), neuron.LIFNode(3.0, decay_input=False))
    yield (
        "lif",
        case([9], dense(9, 6, 6), neuron.ParametricLIFNode(3.0), dense(6, 4), neuron.CUBALIFNode()),
    )
    yield (
        "images",
        case(
            [2, 7, 6],
            stronger(nn.Conv2d(2, 3, 3), 6),
            neuron.LIFNode(),
            nn.AvgPool2d(3, 2, 1),
            nn.Flatten(2),
            stronger(nn.Conv1d(3, 2, 3, padding=1), 6),
            neuron.IFNode(),
            nn.Flatten(),
            dense(12, 4),
            neuron.LIFNode(),
        ),
    )
    low = {"v_reset": -0.5}
    yield "reset", case([9], dense(9, 6, 9), neuron.LIFNode(4.0, **low))
    modules = [dense(9, 6), neuron.IFNode(**low), dense(6, 4), neuron.CUBALIFNode(**low)]
    yield "reset_other_step", case([9], *modules, dt=2e-3)


if __name__ == "__main__":
    tools = {
        "snntorch": snntorch_cases,
        "norse": norse_cases,
        "norse_main": norse_main_cases,
        "rockpool": rockpool_cases,
        "sinabs": sinabs_cases,
        "spikingjelly": spikingjelly_cases,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=tools)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("nir"))
    given = parser.parse_args()
    torch.manual_seed(given.seed)
    torch.set_grad_enabled(False)
    for name, (graph, inputs, outputs, options) in tools[given.tool]():
        # A convolution cannot be written without the shape of its input.
        if any(getattr(node, "input_shape", 0) is None for node in graph.nodes.values()):
            graph.infer_types()
        path = given.folder / f"{given.tool}_{name}.nir"
        nir.write(path, graph, **({"compression": None} if hasattr(nir, "CubaLI") else {}))
        np.savez_compressed(
            path.with_suffix(".npz"), inputs=inputs, outputs=outputs, options=json.dumps(options)
        )
