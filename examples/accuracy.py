"""The demo CNN's accuracy against the length of its streams, for four pairs of generators.

python examples/accuracy.py [accuracy.png]    # needs matplotlib and pandas
"""

import sys

from matplotlib.figure import Figure

import bitspike as bs

GENERATORS = {
    "default (Sobol with an XOR)": (None, None),
    "plain Sobol": (bs.Sobol(1), bs.Sobol(2)),
    "random (Philox)": (bs.Philox(1), bs.Philox(2)),
    "6-bit LFSR": (bs.Lfsr(6), bs.Lfsr(6, seed=5)),
}


def main(path="accuracy.png", lengths=(16, 32, 64, 128, 256, 512, 1024), samples=1000):
    network, images, labels = bs.load_demo()
    designs = [
        bs.Stochastic(length, inputs=inputs, weights=weights)
        for inputs, weights in GENERATORS.values()
        for length in lengths
    ]
    table = bs.sweep(
        network, [bs.Float(), *designs], images[:samples], labels[:samples], images[:256]
    )
    print(table[["design", "accuracy"]].to_string(index=False))

    figure = Figure(figsize=(6.4, 3.3), dpi=120, layout="constrained")
    axes = bs.plot.accuracy(table, ax=figure.subplots())
    axes.legend(axes.get_legend_handles_labels()[0], ["float32", *GENERATORS], frameon=False)
    axes.set_title("A CNN on Fashion-MNIST, built from AND gates and counters", size=11, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
