// Prints a tree of tables as a function for each level. Only numbers go into the text.

#include "bitspike/gpu/steps/streams/gate_conv.hpp"

namespace bitspike::detail::gpu {
namespace {

/// Above this, a level is a loop, so that the program grows with the levels and not the products.
constexpr i64 most_unrolled_products = 8;

std::string wire_text(const LevelCircuit& level, i32 wire) {
  if (wire < LevelCircuit::first_input) return wire == 0 ? "zeros" : "~zeros";
  return wire < level.first_gate() ? text("in[", wire - LevelCircuit::first_input, "]")
                                   : text("w", wire);
}

std::string inputs_text(const LevelCircuit& level, std::size_t index) {
  if (index == 0) {
    return text(
        "_Pragma(\"unroll\") for (uint i = 0; i < ", level.inputs,
        "; ++i) in[i] = place + i < p.places ? product_at(p, tile, block, place + i) : zeros;\n");
  }
  // Each turn moves the inputs down and fills the last, so that they can stay in registers.
  const int last = (level.inputs - 1) * level.input_bits;
  return text("_Pragma(\"unroll", level.products > most_unrolled_products ? " 1" : "",
              "\") for (uint i = 0; i < ", level.inputs, "; ++i) {\n",
              "_Pragma(\"unroll\") for (uint k = 0; k < ", last, "; ++k) in[k] = in[k + ",
              level.input_bits, "];\n", "tree_", index - 1, "(p, tile, block, place + i * ",
              level.products / level.inputs, ", in + ", last, ");\n}\n");
}

std::string level_text(const LevelCircuit& level, std::size_t index) {
  std::string made, idle;
  for (std::size_t i = 0; i < level.gates.size(); ++i) {
    const auto [select, if_one, if_zero] = level.gates[i];
    made +=
        text("const uint8 w", level.first_gate() + i, " = bitselect(", wire_text(level, if_zero),
             ", ", wire_text(level, if_one), ", ", wire_text(level, select), ");\n");
  }
  for (std::size_t i = 0; i < level.outputs.size(); ++i) {
    made += text("out[", i, "] = ", wire_text(level, level.outputs[i]), ";\n");
    idle += text("out[", i, "] = ", wire_text(level, level.idle >> i & 1), ";\n");
  }
  const int bits = level.inputs * level.input_bits;
  return text("static inline void tree_", index,
              "(Gates p, const Tile* tile, uint block, uint place, uint8* out) {\n",
              "const uint8 zeros = 0;\nif (place >= p.places) {\n", idle, "return;\n}\n",
              "uint8 in[", bits, "];\n_Pragma(\"unroll\") for (uint k = 0; k < ", bits,
              "; ++k) in[k] = 0;\n", inputs_text(level, index), made, "}\n");
}

}  // namespace

std::string tree_source(const GateConv& step) {
  const std::vector<LevelCircuit> levels = circuits_of(step.tree, step.group_limit);
  if (levels.empty()) return {};
  std::string source = "\n";
  for (std::size_t i = 0; i < levels.size(); ++i) source += level_text(levels[i], i);
  return text(source,
              "static inline void make_group(Gates p, const Tile* tile, uint block, uint place, "
              "uint next, uint8* words) {\ntree_",
              levels.size() - 1, "(p, tile, block, place, words);\n}\n");
}

}  // namespace bitspike::detail::gpu
