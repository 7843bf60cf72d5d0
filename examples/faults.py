"""Bit flips in the operands of the demo CNN, as bitstreams and as binary words.

A flip costs a stream one cycle's worth, wherever it falls. In a word it may hit the sign.

    python examples/faults.py [faults.png]    # needs matplotlib
"""

import sys
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import bitspike as bs

RATES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)
DESIGNS = {"Stochastic(256)": partial(bs.Stochastic, 256), "Fixed(8)": partial(bs.Fixed, 8)}


def accuracies(rates, samples, seeds):
    """For each design, a row for each rate with a column for each seed."""
    network, images, labels = bs.load_demo()
    ranges = bs.Simulator(network, bs.Fixed(8), images[:256]).ranges

    def accuracy(design):
        simulator = bs.Simulator(network, design, ranges=ranges)
        return simulator.run(images[:samples], labels[:samples]).accuracy

    return {
        name: [
            [accuracy(make(faults=bs.Faults(flip=rate, seed=seed))) for seed in range(seeds)]
            for rate in rates
        ]
        for name, make in DESIGNS.items()
    }


def main(path="faults.png", rates=RATES, samples=500, seeds=3):
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    print(f"{'flip rate':<16}" + "".join(f"{rate:>8g}" for rate in rates))
    for name, rows in accuracies(rates, samples, seeds).items():
        percent = 100 * np.array(rows)
        print(f"{name:<16}" + "".join(f"{mean:>7.1f}%" for mean in percent.mean(1)))
        axes.semilogx(rates, percent.mean(1), "o-", label=name)
        axes.fill_between(rates, percent.min(1), percent.max(1), alpha=0.2)
    axes.set(xlabel="chance that a bit of an input or weight flips", ylabel="accuracy (%)")
    axes.set_ylim(0, 100)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
