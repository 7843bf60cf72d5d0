"""A whole trained network, folded until it fits a small FPGA, is placed and routed."""

import numpy as np
import pytest

import bitspike as bs
from bitspike._data_files import read_array


@pytest.mark.parametrize(
    ("fpga", "part", "memory_block"), [("ice40", "hx8k", "ICESTORM_RAM"), ("ecp5", "25k", "DP16KD")]
)
def test_mnist_8_is_routed(outside_data, tmp_path, fpga, part, memory_block):
    folder = outside_data / "mnist"
    images = read_array(folder / "t10k-images-idx3-ubyte.gz")[:256, None] / np.float32(255)
    simulator = bs.Simulator(bs.load(folder / "mnist-8.onnx"), bs.Stochastic(64), images)
    bs.hardware.write_verilog(simulator, tmp_path, cycles=3_000_000)
    found = bs.hardware.synthesize(tmp_path, fpga=fpga, part=part)
    assert found.clock_mhz > 25, found
    assert found.utilisation[memory_block][0] == found.total.memory_blocks
    # Each of the 5,960 weights has a sign and a magnitude of six bits.
    assert found.total.rom_bits > 5960 * 7
