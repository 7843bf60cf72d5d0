// An adder that is a tree of small tables, and the same as gates.
#pragma once

#include "bitspike/core/rules/prelude.h"
#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

/// One level of a tree. Each of its tables reads `inputs` neighbouring results of the level before,
/// or products, of `input_bits` each.
struct TreeLevel {
  static constexpr int max_index_bits = 8;
  int inputs, input_bits;
  Tensor<i32> table;  ///< input i is the bits of the index from `i * input_bits` on
};

/// A level as multiplexers on wires. Wire 0 is all zeros, wire 1 all ones, then come the bits of
/// the table's index, and then the output of each gate.
struct LevelCircuit {
  static constexpr int first_input = 2;
  struct Mux {
    i32 select, if_one, if_zero;
  };
  int inputs, input_bits;
  std::vector<Mux> gates = {};
  /// The bits of its result. The last level's are a thermometer code.
  std::vector<i32> outputs = {};
  i64 products = 0;  ///< under one of its tables
  i32 idle = 0;      ///< its outputs, as bits, where those are all zeros

  int first_gate() const { return first_input + inputs * input_bits; }
  i64 wires() const { return first_gate() + std::ssize(gates); }
};

/// `terms` is the largest result of the last level.
std::vector<LevelCircuit> circuits_of(const std::vector<TreeLevel>& tree, int terms);

/// The result for one group of products, each 0 or 1. The group may be short.
i32 tree_result(const std::vector<TreeLevel>& tree, std::vector<i32> products);

}  // namespace bitspike::detail
