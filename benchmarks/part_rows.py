"""VGG with each link, block and table, beside exact counting of every product."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import bitspike as bs
import workloads
from bitspike import blocks
from measure import Row, median_seconds, require_equal
from workloads import Workload

EXACT = bs.Stochastic(256)
STREAMS, BIPOLAR = replace(EXACT, streaming=True), replace(EXACT, coding="bipolar")
HALF_ADDER = [[0, 1], [1, 2]]
SATURATING = np.minimum(np.indices((3, 3)).sum(0), 2)
# Each has the activation and the pool of its network.
PARTS = {
    "Streaming, a plain chain": (STREAMS, "relu", "max"),
    "Streaming, whole streams": (replace(STREAMS, link="rescaled"), "relu", "max"),
    "Streaming, regenerated": (replace(STREAMS, link="regenerated"), "relu", "max"),
    "Streaming, bipolar": (replace(BIPOLAR, streaming=True), "relu", "max"),
    "Streaming, OR": (replace(STREAMS, adder="or"), "relu", "max"),
    "Streaming, APC": (replace(STREAMS, adder="apc"), "relu", "max"),
    "Streaming, `ugemm`": (bs.Stochastic.ugemm(256, streaming=True, scale=1), "relu", "max"),
    "`stanh(8)`": (replace(BIPOLAR, blocks={"tanh": blocks.stanh(8)}), "tanh", "max"),
    "`FittedBtanh()`": (replace(BIPOLAR, blocks={"tanh": blocks.FittedBtanh()}), "tanh", "max"),
    "`counter_relu()`": (replace(BIPOLAR, blocks={"relu": blocks.counter_relu()}), "relu", "max"),
    "`stochastic_max()`": (
        replace(EXACT, blocks={"maxpool": blocks.stochastic_max()}),
        "relu",
        "max",
    ),
    "`Mux()` pool": (replace(EXACT, blocks={"avgpool": blocks.Mux()}), "relu", "mean"),
    "`Skip()` pool": (replace(EXACT, blocks={"avgpool": blocks.Skip()}), "relu", "mean first"),
    "Counter multiplier": (replace(EXACT, multiplier="counter"), "relu", "max"),
    "`TruthTable`": (
        replace(BIPOLAR, multiplier=blocks.TruthTable([[1, 0], [0, 1]])),
        "relu",
        "max",
    ),
    "`Tree` of two levels": (
        replace(EXACT, adder=bs.adders.Tree([HALF_ADDER, SATURATING])),
        "relu",
        "max",
    ),
    "`Mux(group=16)`": (replace(EXACT, adder=bs.adders.Mux(group=16)), "relu", "max"),
    '`geo(256, "2d_bin")`': (bs.Stochastic.geo(256, "2d_bin"), "relu", "max"),
    '`geo(256, "z_bin")`': (bs.Stochastic.geo(256, "z_bin"), "relu", "max"),
    '`geo(256, "yz_bin")`': (bs.Stochastic.geo(256, "yz_bin"), "relu", "max"),
    "`geo(256, load_bits=2)`": (bs.Stochastic.geo(256, load_bits=2), "relu", "max"),
    "Ranges by channel": (replace(EXACT, input_levels=bs.Levels(scale="channel")), "relu", "max"),
}


def vgg_with(activation: str, pool: str, samples: int) -> Workload:
    vgg, layers = workloads.vgg(), []
    for layer in vgg.network.layers.values():
        if isinstance(layer, bs.MaxPoolLayer) and pool != "max":
            layers.insert(len(layers) - (pool == "mean first"), bs.AvgPoolLayer(2))
        elif isinstance(layer, bs.ReluLayer) and activation == "tanh":
            layers.append(bs.TanhLayer())
        else:
            layers.append(layer)
    return Workload(vgg.name, bs.Network(layers, vgg.network.input_shape), vgg.inputs[:samples])


def seconds_of(
    name: str, load: Workload, design: bs.Stochastic, device: str, **options: float
) -> float:
    with warnings.catch_warnings(action="ignore"):
        simulator = load.simulator(design, device, shortcuts=design != EXACT)
        run = partial(simulator.run, load.inputs, progress=False, **options)
        if not device.startswith("cpu"):
            on_cpu = bs.Simulator(load.network, design, ranges=simulator.ranges, device="cpu")
            require_equal(name, run().outputs[:1], on_cpu.run(load.inputs[:1]).outputs)
    return median_seconds(run)


def part_rows(device: str, samples: int) -> Iterator[Row]:
    vgg = vgg_with("relu", "max", samples)
    exact = seconds_of("exact", vgg, EXACT, device)
    yield Row(f"VGG, {samples} samples from the host, length 256, every product", device, exact)
    for name, (design, activation, pool) in PARTS.items():
        seconds = seconds_of(name, vgg_with(activation, pool, samples), design, device)
        yield Row(name, device, seconds, None, f"{seconds / exact:.1f}× that time")
    seconds = seconds_of("stops", vgg, EXACT, device, stop_margin=1)
    yield Row(
        "`stop_margin`, every product", device, seconds, None, f"{seconds / exact:.1f}× that time"
    )

    dense = bs.DenseLayer(workloads.normal_weights(1024, 1024))
    spikes = np.random.default_rng(0).random((samples, 32, 1024)) < 0.2
    counted = bs.Simulator(
        bs.Network([dense], 1024), bs.Stochastic(64), spikes[0], device, shortcuts=False
    )
    exact = median_seconds(partial(counted.run, spikes.reshape(-1, 1024), progress=False))
    yield Row(f"Dense 1,024², {32 * samples:,} rows, length 64, every product", device, exact)
    network, design = (
        bs.Network([dense, bs.LifLayer(0.9)], 1024),
        bs.Stochastic(256, cycles_per_step=64),
    )
    for name, given in (
        ("spikes", {"input_spikes": 1}),
        ("numbers", {"calibration": spikes[:1] / 2}),
    ):
        simulator = bs.Simulator(network, design, device=device, **given)
        seconds = median_seconds(partial(simulator.run, spikes, progress=False))
        yield Row(
            f"`cycles_per_step=64` on {name}",
            device,
            seconds,
            None,
            f"{seconds / exact:.1f}× that time",
        )


def gpu_parts(_build: Path, _data: Path) -> Iterator[Row]:
    return part_rows(workloads.gpu_name(), 256)


def cpu_parts(_build: Path, _data: Path) -> Iterator[Row]:
    return part_rows(bs.DeviceArray(0, "cpu").device, 2 * bs.threads())
