"""How time grows with the length, and memory with the weights of a gate-level design."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bitspike as bs
import workloads
from measure import Row, median_seconds, require_equal

LENGTHS = (1024, 4096, 4097, 8192, 10_240, 16_384, 32_768, 65_536, 131_072)


def fastest_devices() -> list[str]:
    chosen = bs.DeviceArray(0).device
    return ["cpu"] if chosen.startswith("cpu") else ["cpu", chosen]


def lengths(_build: Path, _data: Path) -> Iterator[Row]:
    for load in (workloads.demo(), workloads.resnet_layer()):
        for device in fastest_devices():
            times = []
            for length in LENGTHS:
                design = bs.Stochastic(length)
                work = f"{load.name}, {len(load.inputs):,} samples, length {length:,}"
                run = partial(load.simulator(design, device).run, load.inputs, progress=False)
                if device != "cpu":
                    expected = load.simulator(design, "cpu").run(load.inputs[:2]).outputs
                    require_equal(work, run().outputs[:2], expected)
                times.append(median_seconds(run, 0.2))
                remark = f"{times[-1] / times[0]:.1f}× the time of 1,024"
                yield Row(work, device, times[-1], None, remark)


BUILD_AND_RUN = """
import sys, time, zlib, bitspike as bs, workloads
def peak(): return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
load = getattr(workloads, sys.argv[1])()
own = dict(inputs=bs.Lfsr(8, delay=3), weights=bs.Lfsr(8, seed=77, delay=5))
before, start = peak(), time.perf_counter()
simulator = load.simulator(bs.Stochastic(256, adder="or", **own), sys.argv[2])
built = time.perf_counter()
outputs = simulator.run(load.inputs, progress=False).outputs
print(built - start, time.perf_counter() - built, peak() - before, zlib.crc32(outputs))
"""


def weights(_build: Path, _data: Path) -> Iterator[Row]:
    """Each in a process of its own, whose peak memory is taken beside the network's."""
    for name, maker in [("ResNet-50's layers", "resnet50_layers"), ("VGG-16", "vgg16")]:
        checksums = set()
        for device in fastest_devices():
            command = [sys.executable, "-c", BUILD_AND_RUN, maker, device]
            printed = subprocess.run(
                command, check=True, capture_output=True, cwd=Path(__file__).parent
            )
            building, seconds, grown, checksum = map(float, printed.stdout.split())
            checksums.add(checksum)
            if len(checksums) > 1:
                raise SystemExit(f"{name}: the answers differ")
            remark = f"built in {building:.1f} s; {grown / 1e6:,.0f} MB more at the peak"
            work = f"{name}, one image, length 256, OR, an LFSR for each weight"
            yield Row(work, device, seconds, None, remark)
