#include "bitspike/core/steps/adder_tree.hpp"

#include <array>
#include <map>

namespace bitspike::detail {
namespace {

/// Builds a reduced decision diagram, whose nodes all outputs share.
class Diagram {
 public:
  explicit Diagram(LevelCircuit& circuit) : circuit_(circuit) {}

  /// `wires` has a constant for each index.
  i32 output_for(std::vector<i32> wires) {
    for (i32 select = LevelCircuit::first_input; wires.size() > 1; ++select) {
      for (std::size_t i = 0; i < wires.size() / 2; ++i)
        wires[i] = mux(select, wires[2 * i + 1], wires[2 * i]);
      wires.resize(wires.size() / 2);
    }
    return wires[0];
  }

 private:
  i32 mux(i32 select, i32 if_one, i32 if_zero) {
    if (if_one == if_zero) return if_one;
    if (if_one == 1 && if_zero == 0) return select;
    const auto [found, is_new] =
        made_.try_emplace({select, if_one, if_zero}, static_cast<i32>(circuit_.wires()));
    if (is_new) circuit_.gates.push_back({select, if_one, if_zero});
    return found->second;
  }

  LevelCircuit& circuit_;
  std::map<std::array<i32, 3>, i32> made_;
};

i32 look_up(const TreeLevel& level, const std::vector<i32>& values, i64 first, i32 idle) {
  i32 index = 0;
  for (i64 i = 0; i < level.inputs; ++i)
    index |= (first + i < std::ssize(values) ? values[first + i] : idle) << i * level.input_bits;
  return level.table[index];
}

}  // namespace

std::vector<LevelCircuit> circuits_of(const std::vector<TreeLevel>& tree, int terms) {
  std::vector<LevelCircuit> circuits;
  i64 products = 1;
  i32 idle = 0;
  for (std::size_t at = 0; at < tree.size(); ++at) {
    const TreeLevel& level = tree[at];
    const bool is_last = at + 1 == tree.size();
    const auto output = [&](i32 value, int bit) -> i32 {
      return is_last ? value > bit : value >> bit & 1;
    };
    LevelCircuit circuit{level.inputs, level.input_bits};
    circuit.products = products *= level.inputs;
    idle = look_up(level, {}, 0, idle);
    Diagram diagram(circuit);
    for (int bit = 0; bit < (is_last ? terms : tree[at + 1].input_bits); ++bit) {
      std::vector<i32> constants;
      for (const i32 value : level.table) constants.push_back(output(value, bit));
      circuit.outputs.push_back(diagram.output_for(std::move(constants)));
      circuit.idle |= output(idle, bit) << bit;
    }
    circuits.push_back(std::move(circuit));
  }
  return circuits;
}

i32 tree_result(const std::vector<TreeLevel>& tree, std::vector<i32> products) {
  i32 idle = 0;
  for (const TreeLevel& level : tree) {
    const i64 tables = std::max<i64>(ceil_div(std::ssize(products), level.inputs), 1);
    std::vector<i32> results(tables);
    for (i64 i = 0; i < tables; ++i) results[i] = look_up(level, products, i * level.inputs, idle);
    products = std::move(results);
    idle = look_up(level, {}, 0, idle);
  }
  return products[0];
}

}  // namespace bitspike::detail
