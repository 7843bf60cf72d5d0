"""Run the demo network's dense layer in Icarus Verilog, and compare every cycle with bitspike.

python examples/verilog/check_dense.py FOLDER
"""

import argparse
import subprocess
import sys
from pathlib import Path

import bitspike as bs

LAYER = "dense1"
LATENCY = 2
# Streams this short keep Icarus quick. Each input and each weight has an LFSR of its own.
DENSE = bs.Stochastic(
    16,
    inputs=bs.Lfsr(6, delay=5, restart=False),
    weights=bs.Lfsr(5, seed=19, delay=3),
)


def export(folder: Path, samples: int = 2) -> None:
    net, images, _ = bs.load_demo()
    sim = bs.Simulator(net, bs.Stochastic(256, layers={LAYER: DENSE}), images[:64], "cpu")
    sim.run(images[:samples], record={LAYER: ["cycle_counts", "counts"]}, trace=folder / "run.h5")
    bs.hardware.write_vectors(folder / "run.h5", LAYER, folder)


def check(folder: Path) -> list[bs.Verification]:
    sources = sorted(Path(__file__).resolve().parent.glob("*.v"))
    subprocess.run(["iverilog", "-g2005", "-o", "testbench.vvp", *sources], cwd=folder, check=True)
    subprocess.run(["vvp", "-n", "testbench.vvp"], cwd=folder, check=True)
    return [
        bs.hardware.compare(
            folder / "run.h5", LAYER, signal, folder / f"seen_{signal}.hex", latency=latency
        )
        for signal, latency in [("cycle_counts", LATENCY), ("counts", 0)]
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="for the trace, the vectors and the dumps")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    export(folder)
    results = check(folder)
    print(*results, sep="\n")
    sys.exit(0 if all(results) else 1)
