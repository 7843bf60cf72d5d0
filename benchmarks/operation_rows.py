"""Float and integer operations on a GPU: whole calls from Python, on resident operands."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np

import bitspike as bs
from measure import Row, cuda_seconds, median_seconds, require_equal

CONVOLUTION_MACS = 64 * 64 * 56 * 56 * 64 * 3 * 3


def bandwidth_rows(device: str, torch: ModuleType | None) -> Iterator[Row]:
    rng = np.random.default_rng(5)
    values = np.tile(rng.random(2**20, np.float32), 2**8)
    a, b = bs.DeviceArray(values, device), bs.DeviceArray(values, device)
    shapes = [(64, 1, 32, 128)] * 3 + [(64, 1, 32)] * 2 + [(64, 32, 128, 128)]
    memory = [bs.DeviceArray(rng.random(shape, np.float32), device) for shape in shapes]
    for work, call, moved in [
        ("`add`, 1 GiB an operand", partial(bs.ops.add, a, b), 3 * values.nbytes),
        ("`divide`, the same", partial(bs.ops.divide, a, b), 3 * values.nbytes),
        ("`sum` of 1 GiB", partial(bs.ops.sum, a), values.nbytes),
        (
            "`gated_delta`, one step, 64 × 32 × 128 × 128",
            partial(bs.ops.gated_delta, *memory),
            2**28,
        ),
    ]:
        seconds = median_seconds(call)
        yield Row(work, device, seconds, None, f"{moved / seconds / 1e12:.2f} TB/s")
    require_equal("sum", bs.ops.sum(a).numpy(), bs.ops.sum(values, device="cpu"))
    if torch:
        x, y = (torch.from_numpy(values).cuda() for _ in range(2))
        seconds = cuda_seconds(partial(torch.add, x, y))
        yield Row(
            "That `add` in PyTorch",
            "cuda",
            seconds,
            None,
            f"{3 * values.nbytes / seconds / 1e12:.2f} TB/s",
        )


def convolution_rows(device: str, torch: ModuleType | None) -> Iterator[Row]:
    def row(work: str, on: str, seconds: float) -> Row:
        return Row(work, on, seconds, None, f"{CONVOLUTION_MACS / seconds / 1e12:.1f} T MAC/s")

    rng = np.random.default_rng(6)
    x, w = (rng.integers(-128, 128, shape, np.int8) for shape in [(64, 64, 56, 56), (64, 64, 3, 3)])
    for operation, dtype, options in [
        (bs.ops.conv2d, np.float32, {}),
        (bs.ops.conv2d_int8, np.int8, {"shift": 11}),
    ]:
        for layout, images in [("NCHW", x), ("NHWC", np.moveaxis(x, 1, 3))]:
            convolve = partial(operation, pads=1, layout=layout, **options)
            call = partial(
                convolve, *(bs.DeviceArray(each.astype(dtype), device) for each in (images, w))
            )
            work = f"`{operation.__name__}` 64 × 64 × 56 × 56, 64 3×3 filters, {layout}"
            require_equal(work, call().numpy()[-2:], convolve(images[-2:], w, device="cpu"))
            yield row(work, device, median_seconds(call))
    if torch:
        operands = (torch.from_numpy(each).float().cuda() for each in (x, w))
        call = partial(torch.nn.functional.conv2d, *operands, padding=1)
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
            seconds = cuda_seconds(call)
        yield row("That `conv2d` in cuDNN, without TF32", "cuda", seconds)


def operations(_build: Path, _data: Path) -> Iterator[Row]:
    device = bs.DeviceArray(0, "gpu").device
    torch = import_module("torch") if find_spec("torch") else None
    if torch and not torch.cuda.is_available():
        torch = None
    yield from bandwidth_rows(device, torch)
    yield from convolution_rows(device, torch)
