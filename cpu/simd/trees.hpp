// The terms of an adder that is a tree of tables, gate by gate.
#pragma once

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

/// Writes the outputs of the table of `level` whose products begin at `first`. Wires are `Rows`,
/// and `multiply(first, count, out)` makes products.
template <class Rows, class Multiply>
static void run_tree(const TreeCircuit* level, i64 first, i64 products, Rows* out,
                     const Multiply& multiply) {
  Rows* wires = static_cast<Rows*>(level->wires);
  if (first >= products) {
    for (int i = 0; i < level->output_count; ++i)
      __builtin_memcpy(out + i, wires + (level->idle >> i & 1), sizeof *out);
    return;
  }
  Rows* inputs = wires + LevelCircuit::first_input;
  if (level->products == level->inputs) {
    const i64 count = smaller<i64>(level->inputs, products - first);
    multiply(first, count, inputs);
    if (count < level->inputs)
      __builtin_memset(inputs + count, 0, (level->inputs - count) * sizeof *out);
  } else {
    for (int i = 0; i < level->inputs; ++i) {
      run_tree(level - 1, first + i * level[-1].products, products, inputs + i * level->input_bits,
               multiply);
    }
  }
  Rows* made = inputs + level->inputs * level->input_bits;
  for (i64 i = 0; i < level->gate_count; ++i) {
    const LevelCircuit::Mux gate = level->gates[i];
    BS_UNROLL for (int r = 0; r < gate_rows; ++r) {
      const auto if_zero = wires[gate.if_zero][r];
      made[i][r] = if_zero ^ ((if_zero ^ wires[gate.if_one][r]) & wires[gate.select][r]);
    }
  }
  for (int i = 0; i < level->output_count; ++i) {
    BS_UNROLL for (int r = 0; r < gate_rows; ++r) out[i][r] = wires[level->outputs[i]][r];
  }
}

}  // namespace bitspike::detail::cpu::simd
