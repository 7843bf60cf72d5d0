"""The float32 units against exact fractions, at ties, cancellation and subnormals."""

import subprocess
from fractions import Fraction
from importlib.resources import files

import numpy as np
import pytest

CASES = 1500
BENCH = """
module bench;
  reg clk = 0;
  reg [31:0] a, b, c, operands[0:3*%d-1];
  wire [31:0] result;
  integer i;
  %s
  initial begin
    $readmemh("operands.hex", operands);
    for (i = 0; i < %d; i = i + 1) begin
      {a, b, c} = {operands[3*i], operands[3*i+1], operands[3*i+2]};
      #1 clk = 1;
      #1 clk = 0;
      $display("%%0d", result);
    end
  end
endmodule
"""
CLOCKED = ".clk(clk), .rst(1'b0), .in_valid(1'b1), .in_data(a), .out_data(result)"


def computed(instance, operands, folder):
    (folder / "bench.v").write_text(BENCH % (CASES, instance, CASES))
    words = np.stack([np.asarray(each).view(np.uint32) for each in operands], 1)
    (folder / "operands.hex").write_text("\n".join(f"{word:x}" for word in words.ravel()))
    modules = files("bitspike.hardware") / "verilog"
    subprocess.run(["iverilog", "-y", modules, "-o", "run", "bench.v"], cwd=folder, check=True)
    done = subprocess.run(["vvp", "run"], cwd=folder, capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), np.uint32)


def nearest(exact):
    power = max(abs(exact).numerator.bit_length() - exact.denominator.bit_length() - 24, -149)
    power += abs(exact) >= Fraction(2) ** (power + 24)
    return np.float32(float(round(exact / Fraction(2) ** power) * Fraction(2) ** power))


def awkward(rng, powers):
    """Some have few ones, which makes ties, and some are zero."""
    mantissas = rng.integers(2**23, 2**24, CASES) & -(
        2 ** rng.choice([0, 0, 11, 12, 22, 23], CASES)
    )
    signs = rng.choice([1, 1, 1, -1, -1, -1, 0], CASES)
    return np.float32(signs * mantissas * 2.0 ** (powers - 23))


@pytest.mark.parametrize("multiplies", [0, 1])
@pytest.mark.parametrize("centre", [0, -120, -145])
def test_a_fused_multiply_add_rounds_once(multiplies, centre, rng, tmp_path):
    of_a = rng.integers(-150, 20, CASES) if multiplies else centre + rng.integers(-8, 8, CASES)
    a = awkward(rng, of_a)
    b = (
        awkward(rng, np.clip(centre - of_a, -149, 120))
        if multiplies
        else np.ones(CASES, np.float32)
    )
    c = awkward(
        rng, centre + rng.choice([0, 0, 1, -1, 2, 23, 24, 25, 26, 27, -24, -47, -60, 70], CASES)
    )
    c = np.where(rng.random(CASES) < 0.15, -a * b, c)
    instance = f"bitspike_real_fma #({multiplies}) unit (a, b, c, result);"
    right = [
        nearest(Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z)))
        for x, y, z in zip(a, b, c, strict=True)
    ]
    np.testing.assert_array_equal(computed(instance, (a, b, c), tmp_path).view(np.float32), right)


def test_a_quotient_is_rounded_rightly(rng, tmp_path):
    a = awkward(rng, rng.choice([-149, -140, -127, -126, -122, 0, 100], CASES))
    b = rng.integers(1, 64, CASES, np.uint32)
    instance = f"bitspike_real_divide #(1, 6) unit ({CLOCKED}, .divisor(b[5:0]));"
    np.testing.assert_array_equal(
        computed(instance, (a, b, b), tmp_path).view(np.float32), a / np.float32(b)
    )


def test_an_integer_becomes_the_nearest_real(rng, tmp_path):
    a = rng.integers(-(2**31), 2**31, CASES, np.int32) >> rng.integers(
        32, size=CASES, dtype=np.int32
    )
    found = computed(f"bitspike_to_reals #(1, 32, -3) unit ({CLOCKED});", (a, a, a), tmp_path)
    np.testing.assert_array_equal(found.view(np.float32), np.float32(a) / 8)


@pytest.mark.parametrize("by_magnitude", [0, 1])
@pytest.mark.parametrize("rounding", range(4))
def test_a_real_becomes_a_level(rounding, by_magnitude, rng, tmp_path):
    a = awkward(
        rng, rng.choice([-149, -40, -4, -3, -2, -1, 0, 1, 9, 20, 21, 27, 28, 29, 90], CASES)
    )
    bounds = "-32'd1000000000, 32'd1073741824"
    instance = (
        f"bitspike_to_levels #(1, 32, 2, {rounding}, {by_magnitude}, {bounds}) unit ({CLOCKED});"
    )
    sign = np.where(a < 0, -1, 1) if by_magnitude else 1
    way = [np.rint, lambda x: np.floor(x + 0.5), np.floor, np.ceil][rounding]
    right = np.clip(sign * way(sign * np.float64(a) * 4), -(10**9), 2**30)
    np.testing.assert_array_equal(computed(instance, (a, a, a), tmp_path).view(np.int32), right)
