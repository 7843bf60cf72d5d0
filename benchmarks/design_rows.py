"""Whole networks under the designs that papers use, beside PyTorch in float."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bitspike as bs
import workloads
from bitstream_rows import cpu_ceiling, share
from measure import Row, cuda_seconds, median_seconds, require_equal, tf32
from workloads import Workload

LFSRS = bs.Stochastic(256, inputs=bs.Lfsr(8, delay=1), weights=bs.Lfsr(8, seed=91, delay=3))
DESIGNS = {
    "`Float()`": bs.Float(),
    "`Fixed(8)`": bs.Fixed(8),
    "`Stochastic(256)`": bs.Stochastic(256),
    "a delayed LFSR for each stream, length 256": LFSRS,
    "OR, length 256": bs.Stochastic(256, adder="or"),
    "`geo(64)`": bs.Stochastic.geo(64),
    "APC, length 256": bs.Stochastic(256, adder="apc"),
    "counter-adder, length 256": bs.Stochastic(256, adder=bs.adders.Counter(16)),
    "`ugemm(256)`": bs.Stochastic.ugemm(256),
}
# Samples of the first chunk and of the last.
ENDS = [0, -1]
STREAMING = bs.Stochastic(256, streaming=True)


def with_and_without_tf32(work: Callable[[], object]) -> list[float]:
    """Without, and then with."""
    times = []
    for allowed in (False, True):
        with tf32(allowed):
            times.append(cuda_seconds(work))
    return times


def resident_rows(
    load: Workload, module: Any, names: list[str], devices: list[str]
) -> Iterator[Row]:
    import torch

    module, images = module.cuda().eval(), torch.from_numpy(load.inputs).cuda()
    with torch.no_grad():
        peer, with_tf32 = with_and_without_tf32(partial(module, images))
    yield Row(f"{load.name} in PyTorch, float32", "cuda", peer)
    yield Row(f"{load.name} in PyTorch, TF32", "cuda", with_tf32)
    for name in names:
        work, times = f"{load.name}, {name}", []
        ranges = load.simulator(DESIGNS[name], devices[0]).ranges
        simulator = partial(bs.Simulator, load.network, DESIGNS[name], ranges=ranges)
        expected = simulator(device="cpu").run(load.inputs[ENDS]).outputs
        for device in devices:
            inputs = bs.DeviceArray(load.inputs, device)
            run = partial(simulator(device=device).run, inputs, download=False, progress=False)
            require_equal(work, run().outputs[ENDS], expected)
            times.append(median_seconds(run))
        remarks = [f"{times[0] / peer:.2f}× PyTorch's float32 time"]
        remarks += [f"{1e3 * seconds:.3g} ms under OpenCL" for seconds in times[1:]]
        yield Row(work, devices[0], times[0], None, "; ".join(remarks))


def new_simulator_row(load: Workload, device: str) -> Row:
    design = bs.Stochastic(256)
    ranges = load.simulator(design, device).ranges

    def build_and_run() -> None:
        simulator = bs.Simulator(load.network, design, ranges=ranges, device=device)
        simulator.run(load.inputs, progress=False)

    work = (
        f"{load.name}, a new `Stochastic(256)` simulator from given ranges, and a run from the host"
    )
    return Row(work, device, median_seconds(build_and_run))


def training_step(model: Any, images: Any) -> Callable[[], None]:
    import torch

    optimiser = torch.optim.SGD(model.parameters(), 1e-4)
    labels = torch.arange(len(images), device=images.device) % 10

    def step() -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimiser.step()

    return step


def training_rows(load: Workload, module: Any) -> Iterator[Row]:
    import torch

    images = torch.from_numpy(load.inputs).cuda()
    model = bs.torch.convert(load.network, bs.Stochastic.geo(64), load.inputs, tune=False).cuda()
    ours = with_and_without_tf32(training_step(model.train(), images))
    theirs = with_and_without_tf32(training_step(module.cuda().train(), images))
    for kind, own, peer in zip(("float32", "TF32"), ours, theirs, strict=True):
        yield Row(f"{load.name}, a training step in PyTorch, {kind}", "cuda", peer)
        remark = f"{own / peer:.1f}× that time"
        yield Row(f"The same under `geo(64)`, with gradients in {kind}", "cuda", own, None, remark)


def first_gpus() -> list[str]:
    return [each.name for each in bs.devices() if each.name in ("cuda:0", "opencl:0")]


def gpu_designs(_build: Path, data: Path) -> Iterator[Row]:
    """Needs PyTorch with CUDA, and torchvision."""
    devices, vgg = first_gpus(), workloads.vgg()
    vgg_module = workloads.as_module(vgg.network)
    with warnings.catch_warnings(action="ignore"):
        yield from resident_rows(vgg, vgg_module, list(DESIGNS), devices)
        yield from training_rows(vgg, vgg_module)
        for name in ("ResNet-18", "MobileNetV2"):
            load, module = workloads.from_torchvision(name)
            yield from resident_rows(load, module, list(DESIGNS)[:3], devices)
            yield new_simulator_row(load, devices[0])
    mnist = workloads.mnist(data)
    run = partial(mnist.simulator(STREAMING, devices[0]).run, mnist.inputs, progress=False)
    work = "mnist-8, 10,000 images from the host, streaming, length 256"
    require_equal(
        work, run().outputs[ENDS], mnist.simulator(STREAMING, "cpu").run(mnist.inputs[ENDS]).outputs
    )
    yield Row(work, devices[0], median_seconds(run))


def gpu_attention(_build: Path, _data: Path) -> Iterator[Row]:
    load, module = workloads.from_torchvision("ViT-base", 16)
    yield from resident_rows(load, module, list(DESIGNS)[:3], first_gpus())


def cpu_designs(build: Path, _data: Path) -> Iterator[Row]:
    vgg = workloads.vgg()
    vgg = Workload(vgg.name, vgg.network, vgg.inputs[: 2 * bs.threads()])
    macs = vgg.macs_per_sample() * len(vgg.inputs)
    designs = {**dict(list(DESIGNS.items())[2:]), "streaming, length 256": STREAMING}
    for device in reversed([d.name for d in bs.devices() if d.name.startswith("cpu:avx")]):
        ceiling, times = cpu_ceiling(build, device), {}
        for name, design in designs.items():
            with warnings.catch_warnings(action="ignore"):
                run = partial(vgg.simulator(design, device).run, vgg.inputs, progress=False)
                times[name] = median_seconds(run)
        # A busy moment would lower the ceiling, and flatter every row.
        ceiling = max(ceiling, cpu_ceiling(build, device), cpu_ceiling(build, device))
        yield Row("Ceiling", device, None, ceiling)
        for name, seconds in times.items():
            rate = macs * designs[name].length / seconds
            work = f"VGG, {len(vgg.inputs)} samples, {name}"
            yield Row(work, device, seconds, rate, share(rate, ceiling))
