"""Products of streams and whole stochastic networks, beside the ceilings and the peers."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bitspike as bs
import peers
import workloads
from measure import Row, kernel_rates, median_seconds, require_equal
from workloads import LENGTH, Workload


def share(rate: float, ceiling: float) -> str:
    return (
        f"{rate / ceiling:.0%} of the ceiling"
        if rate < 2 * ceiling
        else f"{rate / ceiling:.1f}× the ceiling"
    )


def cpu_ceiling(build: Path, device: str) -> float:
    name = f"ceiling/{device.removeprefix('cpu:')}"
    return kernel_rates(build / "cpu_kernels", name, f"--threads={bs.threads()}")[name]


def network_rows(
    load: Workload, samples: int, length: int, device: str, ceiling: float
) -> Iterator[Row]:
    inputs = load.inputs[:samples]
    bit_macs = load.macs_per_sample() * length * len(inputs)
    for name, design, shortcuts in [
        ("every product", bs.Stochastic(length), False),
        ("exact shortcuts", bs.Stochastic(length), True),
        ("Philox", workloads.philox(length), True),
    ]:
        simulator = load.simulator(design, device, shortcuts)
        work = f"{load.name}, {len(inputs):,} samples, length {length:,}, {name}"
        expected = load.simulator(design, "cpu", shortcuts=False).run(inputs[:2]).outputs
        run = partial(simulator.run, inputs, progress=False)
        require_equal(work, run().outputs[:2], expected)
        seconds = median_seconds(run)
        yield Row(work, device, seconds, bit_macs / seconds, share(bit_macs / seconds, ceiling))


def cpu(build: Path, data: Path) -> Iterator[Row]:
    x, w = workloads.random_streams(256, 784, 1), workloads.random_streams(256, 784, 2)
    layer, mnist = workloads.dense_layer(), workloads.mnist(data)
    bit_macs = 256 * 256 * 784 * LENGTH
    # The widest instruction set first, since NumKong is narrowed for the next.
    for device in reversed([d.name for d in bs.devices() if d.name.startswith("cpu:avx")]):
        isa = device.removeprefix("cpu:")
        ceiling = cpu_ceiling(build, device)
        yield Row("Ceiling", device, None, ceiling)

        product = partial(bs.ops.dense_counts, x, w, device=device)
        ours = median_seconds(product)
        yield Row(
            "`dense_counts` 256 × 256 × 784",
            device,
            ours,
            bit_macs / ours,
            share(bit_macs / ours, ceiling),
        )
        if peer := peers.numkong_product(x, w, isa):
            require_equal("NumKong", peer(), product())
            theirs = median_seconds(peer)
            yield Row(
                "The same in NumKong",
                isa,
                theirs,
                bit_macs / theirs,
                f"{theirs / ours:.2f}× our time",
            )

        rows = list(network_rows(layer, 256, LENGTH, device, ceiling))
        yield from rows
        if peer := peers.neurocore_layer(layer.inputs, 256, LENGTH):
            theirs = median_seconds(peer)
            ratios = " / ".join(f"{theirs / row.seconds:.1f}" for row in rows)
            yield Row(
                "That layer in sc-neurocore-engine",
                "its choice",
                theirs,
                bit_macs / theirs,
                f"{ratios}× those times",
            )
        yield from network_rows(mnist, 200 * bs.threads(), LENGTH, device, ceiling)


def gpu(build: Path, data: Path) -> Iterator[Row]:
    device = bs.encode(0, 1, device="gpu").device
    rates = kernel_rates(build / "gpu_kernels", "^(ceiling|baseline|dense)/")
    ceilings = {name.split("/")[1]: rate for name, rate in rates.items() if "ceiling" in name}
    for name, rate in ceilings.items():
        yield Row(f"Ceiling, {name}", device, None, rate)
    bit_macs = 1024**3 * LENGTH
    yield Row(
        "Dense 1024³ kernel, one group per output",
        device,
        bit_macs / rates["baseline"],
        rates["baseline"],
    )
    for tier in ("portable", "mma_xor", "mma_int8", "mma", "wgmma"):
        if rate := rates.get(f"dense/{tier}"):
            ceiling = ceilings["popcount" if tier == "portable" else tier.split("_")[0]]
            yield Row(
                f"Dense 1024³ kernel, {tier}", device, bit_macs / rate, rate, share(rate, ceiling)
            )
    rate = rates["dense/or_adder"]
    best = max(ceilings.values())
    yield Row("Dense 1024³ kernel, OR adder", device, bit_macs / rate, rate, share(rate, best))

    x, w = (workloads.random_streams(1024, 1024, seed) for seed in (1, 2))
    product = partial(bs.ops.dense_counts, x.to(device), w.to(device), device=device)
    require_equal("dense_counts", product(), bs.ops.dense_counts(x, w, device="cpu"))
    seconds = median_seconds(product)
    work = "`dense_counts` 1024³, resident streams to a host array"
    yield Row(work, device, seconds, bit_macs / seconds, share(bit_macs / seconds, best))
    yield from network_rows(workloads.vgg(), 256, 256, device, best)
    yield from network_rows(workloads.mnist(data), 10_000, LENGTH, device, best)


def latency(_build: Path, data: Path) -> Iterator[Row]:
    mnist = workloads.mnist(data)
    for device in bs.devices():
        simulator = mnist.simulator(bs.Stochastic(LENGTH), device.name)
        seconds = median_seconds(partial(simulator.run, mnist.inputs[:1]), 0.2)
        yield Row("mnist-8, one image, length 1,024", device.name, seconds)
    start = "import bitspike as bs; net, x, _ = bs.load_demo(); "
    start += "bs.Simulator(net, bs.Stochastic(1024), x[:256]).run(x[:1])"
    seconds = median_seconds(lambda: subprocess.run([sys.executable, "-c", start], check=True))
    yield Row("A new Python process to its first result, the demo network", "auto", seconds)


def scaling(_build: Path, data: Path) -> Iterator[Row]:
    mnist, most = workloads.mnist(data), bs.threads()
    simulators = [mnist.simulator(bs.Stochastic(LENGTH), "cpu", each) for each in (True, False)]
    batches = [mnist.inputs, mnist.inputs[:400]]
    alone = []
    for threads in sorted({min(2**power, most) for power in range(11)}):
        bs.set_threads(threads)
        times = [
            median_seconds(partial(simulator.run, batch, progress=False), 0.2)
            for simulator, batch in zip(simulators, batches, strict=True)
        ]
        alone = alone or times
        remark = f"{alone[0] / times[0]:.1f}× one thread; every product {alone[1] / times[1]:.1f}×"
        work = f"mnist-8, 10,000 samples, length 1,024, threads: {threads}"
        yield Row(work, simulators[0].device, times[0], None, remark)


PEAK_MEMORY = """
import sys, time, bitspike as bs, numpy as np, workloads
mnist = workloads.mnist(workloads.Path(sys.argv[1]))
simulator = mnist.simulator(bs.Stochastic(4096), "cpu")
images = np.tile(mnist.inputs, (int(sys.argv[2]), 1, 1, 1))
start = time.perf_counter()
simulator.run(images, progress=False)
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def memory(_build: Path, data: Path) -> Iterator[Row]:
    for copies in (1, 10):
        command = [sys.executable, "-c", PEAK_MEMORY, data.resolve(), str(copies)]
        printed = subprocess.run(
            command, check=True, capture_output=True, cwd=Path(__file__).parent
        )
        seconds, kibibytes = map(float, printed.stdout.split())
        images = (copies + 1) * 10_000 * 28 * 28 * 4
        remark = f"peak {kibibytes * 1024 / 1e6:.0f} MB, of which images {images / 1e6:.0f} MB"
        yield Row(
            f"mnist-8, {10_000 * copies:,} samples, length 4,096", "cpu", seconds, None, remark
        )
