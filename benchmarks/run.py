"""Measure the ceilings, bitspike and the installed peers in one run, and print their tables.

Run scripts/test first, which builds the kernels' benchmarks. The peers are the packages numkong,
sc-neurocore-engine, onnxruntime, torch, torchvision, snntorch, spikingjelly and brian2.
"""

import argparse
import os
import time
from pathlib import Path

import bitspike as bs
import bitstream_rows
import brian_rows
import cpu_gate_rows
import design_rows
import equation_rows
import float_networks
import growth_rows
import operation_rows
import part_rows
import spiking_rows
from measure import pace, save_sections, table
from workloads import gpu_name

REPOSITORY = Path(__file__).resolve().parents[1]
SECTIONS = {
    "gpu": bitstream_rows.gpu,
    "gpu-designs": design_rows.gpu_designs,
    "cpu-designs": design_rows.cpu_designs,
    "gpu-parts": part_rows.gpu_parts,
    "cpu-parts": part_rows.cpu_parts,
    "cpu": bitstream_rows.cpu,
    "cpu-gates": cpu_gate_rows.cpu_gates,
    "latency": bitstream_rows.latency,
    "scaling": bitstream_rows.scaling,
    "memory": bitstream_rows.memory,
    "lengths": growth_rows.lengths,
    "weights": growth_rows.weights,
    "operations": operation_rows.operations,
    "float": float_networks.float_networks,
    "spiking": spiking_rows.spiking,
    "brian": brian_rows.brian,
    "equations": equation_rows.equations,
    "gpu-attention": design_rows.gpu_attention,
}
NEED_A_GPU = ("gpu", "gpu-designs", "gpu-parts", "gpu-attention", "operations")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, help="in this order; by default, all that can run"
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="time each row for a quarter as long, and a slow call once",
    )
    parser.add_argument("--build", type=Path, default=REPOSITORY / "build" / "wheel-dev")
    data = os.environ.get("BITSPIKE_TEST_DATA", REPOSITORY.parent / "shared" / "data")
    parser.add_argument("--data", type=Path, default=data, help="the folder that holds mnist/")
    parser.add_argument(
        "--json", type=Path, help="also keep the finished sections here, for tables.py and plot.py"
    )
    options = parser.parse_args()

    for device in bs.devices():
        print(f"{device.name}: {device.description}")
    print(f"threads: {bs.threads()}")
    if options.quick:
        pace.share, pace.calls = 0.25, 1
    has_gpu = gpu_name() is not None
    finished = {}
    for name in options.only or [each for each in SECTIONS if has_gpu or each not in NEED_A_GPU]:
        start = time.perf_counter()
        finished[name] = list(SECTIONS[name](options.build / "benchmarks", options.data))
        print(f"\n{name}, in {time.perf_counter() - start:.0f} s:\n")
        print(table(finished[name]), end="", flush=True)
        if options.json:
            save_sections(options.json, finished)


if __name__ == "__main__":
    main()
