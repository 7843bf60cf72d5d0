"""Print the table of docs/designs.md: each design's accuracy on mnist-8."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import bitspike as bs
import workloads
from bitspike._data_files import read_array


def lfsrs(length: int) -> bs.Stochastic:
    bits = length.bit_length() - 1
    return bs.Stochastic(
        length, inputs=bs.Lfsr(bits), weights=bs.Lfsr(bits, skip=length // 3, delay=1)
    )


DESIGNS: dict[str, Callable[[int], bs.Stochastic]] = {
    "Default: split-unipolar, Sobol, exact": bs.Stochastic,
    "Halton 2 and 3": partial(bs.Stochastic, inputs=bs.Halton(2), weights=bs.Halton(3)),
    "Ramp and Sobol": partial(bs.Stochastic, inputs=bs.Ramp(), weights=bs.Sobol(1)),
    "LFSRs, delayed for each weight": lfsrs,
    "Philox": workloads.philox,
    "Bipolar, XNOR": partial(bs.Stochastic, coding="bipolar"),
    "Conditional multiplier": partial(bs.Stochastic, weights=bs.Sobol(1), multiplier="conditional"),
    "Counter multiplier": partial(bs.Stochastic, multiplier="counter"),
    "OR": partial(bs.Stochastic, adder="or"),
    "OR-2": partial(bs.Stochastic, adder=bs.adders.Or(n=2)),
    "OR within 4, then count": partial(bs.Stochastic, adder=bs.adders.Or(4)),
    "MUX": partial(bs.Stochastic, adder="mux"),
    "MUX within 4, then count": partial(bs.Stochastic, adder=bs.adders.Mux(group=4)),
    "Approximate parallel counter": partial(bs.Stochastic, adder="apc"),
    "Counter of 10 bits": partial(bs.Stochastic, adder=bs.adders.Exact(10)),
    "Counter-adder": partial(bs.Stochastic, adder="counter"),
    "Counter-adder of scale 8": partial(bs.Stochastic, adder=bs.adders.Counter(8)),
    "uGEMM": bs.Stochastic.ugemm,
    "GEO": bs.Stochastic.geo,
    "Streaming": partial(bs.Stochastic, streaming=True),
    "Streaming, regenerated": partial(bs.Stochastic, streaming=True, link="regenerated"),
    "Streaming, OR within 4": partial(bs.Stochastic, streaming=True, adder=bs.adders.Or(4)),
    "Streaming, bipolar": partial(bs.Stochastic, streaming=True, coding="bipolar"),
    "Streaming, bipolar, conditional": partial(
        bs.Stochastic, streaming=True, coding="bipolar", multiplier="conditional"
    ),
    "Streaming, stochastic max": partial(
        bs.Stochastic, streaming=True, blocks={"maxpool": bs.blocks.stochastic_max()}
    ),
}


def compare(data: Path, samples: int) -> None:
    mnist = workloads.mnist(data)
    labels = read_array(data / "mnist" / "t10k-labels-idx1-ubyte.gz")[:samples]
    inputs = mnist.inputs[:samples]
    print("| Design | 32 | 256 |\n|---|--:|--:|")
    for name, make in DESIGNS.items():
        runs = [mnist.simulator(make(length), "auto") for length in (32, 256)]
        results = [each.run(inputs, labels, progress=False) for each in runs]
        print(f"| {name} |", *(f"{100 * each.accuracy:.1f} |" for each in results), flush=True)


def trained(network: bs.Network, design: bs.Stochastic, images, labels, steps: int) -> bs.Simulator:
    import torch

    torch.manual_seed(0)
    model = bs.torch.convert(
        network, replace(design, streaming=False, link=None, blocks={}), images[:256]
    )
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, steps, pct_start=0.05)
    images, labels = torch.tensor(images), torch.tensor(labels).long()
    for rows in torch.randint(len(images), (steps, 64)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    counted = model.simulator()
    return bs.Simulator(counted.network, design, ranges=counted.ranges)


def compare_trained(data: Path, samples: int, steps: int) -> None:
    mnist = workloads.mnist(data)
    labels = read_array(data / "mnist" / "t10k-labels-idx1-ubyte.gz")
    others = mnist.inputs[samples:], labels[samples:]
    print("| Design | 32, trained | 256, trained |\n|---|--:|--:|")
    for name, make in DESIGNS.items():
        runs = [trained(mnist.network, make(length), *others, steps) for length in (32, 256)]
        results = [each.run(mnist.inputs[:samples], labels[:samples]) for each in runs]
        print(f"| {name} |", *(f"{100 * each.accuracy:.1f} |" for each in results), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mnist/")
    parser.add_argument("--samples", type=int, default=10_000, help="only the first so many")
    parser.add_argument("--train", type=int, metavar="STEPS", help="on the images after those")
    options = parser.parse_args()
    if options.train and options.samples >= 10_000:
        parser.error("--train needs --samples below 10,000, to leave it some images")
    # The presets leave weights unscaled, and say that they clip some.
    with warnings.catch_warnings(action="once"):
        if options.train:
            compare_trained(options.data, options.samples, options.train)
        else:
            compare(options.data, options.samples)
