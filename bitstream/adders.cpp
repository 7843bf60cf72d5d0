#include "bitspike/bitstream/adders.hpp"

#include <bit>
#include <limits>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/steps/streams.hpp"

namespace bitspike::detail {
namespace {

using namespace adders;

/// In the order of the variant.
constexpr const char* kinds[] = {"exact", "or", "mux", "apc", "counter", "tree"};
constexpr i64 most_tree_levels = 16, most_tree_products = 1 << 16;

void check(const Exact& adder) {
  require_between("a counter's bits", adder.bits.value_or(1), 1, 30);
}
void check(const Or& adder) {
  require_between("an OR adder's group", adder.group.value_or(1), 1, max_layer_elements);
  require_between("an OR adder's n", adder.n, 1, GateConv::max_group_limit);
  if ((adder.group ? 1 : 0) + (adder.by_column ? 1 : 0) + (adder.by_tap ? 1 : 0) > 1)
    fail("an OR adder's group is one of a number, a kernel column and a tap");
  require_between("an OR adder's channels", adder.channels.value_or(1), 1, max_layer_elements);
  if (adder.channels && adder.group) {
    fail("an OR adder's channels divide a filter, a kernel column or a tap, not a group of ",
         *adder.group, " products");
  }
}
void check(const Mux& adder) {
  validate_select(adder.select);
  require_between("a MUX's group", adder.group.value_or(1), 1, max_layer_elements);
}
void check(const Apc& /*adder*/) {}
void check(const Counter& adder) {
  require_between("a counter-adder's scale", adder.scale.value_or(1), 1, max_layer_elements);
  require_between("a counter-adder's depth", adder.depth, 2, 30);
}
void check(const Tree& adder) {
  require_between("a tree's scale", adder.scale, 1, most_tree_products);
  levels_of(adder);
}

Fields options_of(const Exact& adder) {
  return adder.bits ? Fields{{{"bits", *adder.bits}}} : Fields{};
}
Fields options_of(const Or& adder) {
  Fields fields;
  if (adder.by_column) fields.values["by_column"] = i64{1};
  if (adder.by_tap) fields.values["by_tap"] = i64{1};
  if (adder.group) fields.values["group"] = *adder.group;
  if (adder.channels) fields.values["channels"] = *adder.channels;
  if (adder.n != 1) fields.values["n"] = adder.n;
  return fields;
}
Fields options_of(const Mux& adder) {
  Fields fields{{}, {{"select", to_fields(adder.select)}}};
  if (adder.group) fields.values["group"] = *adder.group;
  return fields;
}
Fields options_of(const Apc& /*adder*/) { return {}; }
Fields options_of(const Counter& adder) {
  Fields fields{{{"depth", adder.depth}, {"bias_input", i64{adder.bias_input}}}};
  if (adder.scale) fields.values["scale"] = *adder.scale;
  return fields;
}
Fields options_of(const Tree& adder) {
  Fields fields{{{"scale", adder.scale}}};
  for (std::size_t i = 0; i < adder.tables.size(); ++i)
    fields.values[text("table", i)] = adder.tables[i];
  return fields;
}

Tree tree_from(const Fields& options) {
  Tree tree{{}, options.find<i64>("scale").value_or(1)};
  while (const auto table = options.find<Tensor<i64>>(text("table", tree.tables.size())))
    tree.tables.push_back(table->copy());
  return tree;
}

/// `largest` is the largest result of the level before.
TreeLevel tree_level(const Tensor<i64>& table, i64 largest) {
  const Shape& shape = table.shape();
  const int inputs = static_cast<int>(shape.size());
  const int bits = std::max<int>(std::bit_width(static_cast<u64>(largest)), 1);
  if (inputs < 2 || std::ranges::min(shape) <= largest) {
    fail("it needs two axes or more, each with an entry for the inputs from 0 to ", largest,
         ", not shape ", shape_text(shape));
  }
  if (inputs * bits > TreeLevel::max_index_bits) {
    fail("its ", inputs, " inputs of ", bits, " bits are past the limit of ",
         TreeLevel::max_index_bits, " bits in all");
  }
  for (const i64 result : table) require_between("a result", result, 0, GateConv::max_group_limit);
  std::vector<i32> entries(i64{1} << inputs * bits);
  for (i64 index = 0; index < std::ssize(entries); ++index) {
    i64 at = 0;
    for (int i = 0; i < inputs; ++i)
      at = at * shape[i] + std::min(index >> i * bits & ((1 << bits) - 1), largest);
    entries[index] = static_cast<i32>(table[at]);
  }
  const Shape size{std::ssize(entries)};
  return {inputs, bits, {size, std::move(entries)}};
}

Fields options_of_any(const Adder& adder) {
  return std::visit([](const auto& which) { return options_of(which); }, adder);
}

/// Whether a group of some layer can have more ones than it puts out.
bool loses_ones(const Or& adder) { return !adder.group || *adder.group > adder.n; }

}  // namespace

void validate(const Adder& adder) {
  std::visit([](const auto& which) { check(which); }, adder);
}

OrGroups groups_of(const Or& adder, const Shape& weights) {
  const i64 channels = weights[1], rows = weights.size() > 2 ? weights[2] : 1;
  const i64 all_taps = element_count(weights) / weights[0] / channels;
  const i64 taps = adder.by_tap ? 1 : adder.by_column ? rows : all_taps;
  const i64 run = std::min(adder.channels.value_or(channels), channels);
  const i64 size = std::min(adder.group.value_or(taps * run), taps * run);
  if (run == channels || size <= adder.n) return {size};
  const i64 filler = taps < all_taps ? round_up(channels, run) - channels : 0;
  return {size, taps > 1 || filler > 0, filler};
}

OrGroups groups_of(const Or& adder, const Convolution& shape) {
  return groups_of(
      adder, Shape{shape.filters, shape.group_channels(), shape.rows.kernel, shape.columns.kernel});
}

std::vector<TreeLevel> levels_of(const Tree& tree) {
  require_between("the number of a tree's tables", std::ssize(tree.tables), 1, most_tree_levels);
  std::vector<TreeLevel> levels;
  i64 largest = 1, products = 1;
  for (const Tensor<i64>& table : tree.tables) {
    levels.push_back(explained(text("table ", levels.size(), " of the tree"),
                               [&] { return tree_level(table, largest); }));
    largest = std::ranges::max(levels.back().table);
    require_between("the number of products under a tree", products *= levels.back().inputs, 2,
                    most_tree_products);
  }
  if (const i32 idle = tree_result(levels, {}); idle != 0)
    fail("a tree that is given no ones must give 0, not ", idle);
  return levels;
}

i32 most_ones(const Adder& adder) {
  const auto* exact = std::get_if<Exact>(&adder);
  return exact != nullptr && exact->bits ? (i32{1} << *exact->bits) - 1
                                         : std::numeric_limits<i32>::max();
}

bool counts_exactly(const Adder& adder) {
  const auto* exact = std::get_if<Exact>(&adder);
  return exact != nullptr && !exact->bits;
}

bool saturates(const Adder& adder) {
  // Or(1) loses nothing either, but traces rely on its not folding a batch norm by default.
  if (const auto* gate = std::get_if<Or>(&adder)) return gate->n == 1 || loses_ones(*gate);
  return !counts_exactly(adder) && !std::holds_alternative<Mux>(adder) &&
         !std::holds_alternative<Apc>(adder);
}

bool needs_independent_products(const Adder& adder) {
  const auto* gate = std::get_if<Or>(&adder);
  return (gate != nullptr && loses_ones(*gate)) || std::holds_alternative<Apc>(adder) ||
         std::holds_alternative<Tree>(adder);
}

void add_fields(const Adder& adder, Fields& design) {
  design.values["adder"] = kinds[adder.index()];
  const Fields options = options_of_any(adder);
  if (!options.values.empty() || !options.groups.empty()) design.groups["adder_options"] = options;
}

Adder adder_from(const Fields& design) {
  const Fields options =
      design.groups.contains("adder_options") ? design.group("adder_options") : Fields{};
  const auto is_set = [&](const char* name) { return options.find<i64>(name).value_or(0) != 0; };
  const Adder adder = choose<Adder>(
      "adder", design.word("adder"),
      {{kinds[0], Exact{options.find<i64>("bits")}},
       {kinds[1],
        Or{options.find<i64>("group"), is_set("by_column"), options.find<i64>("n").value_or(1),
           is_set("by_tap"), options.find<i64>("channels")}},
       {kinds[2], options.groups.contains("select")
                      ? Mux{generator_from(options.group("select")), options.find<i64>("group")}
                      : Mux{}},
       {kinds[3], Apc{}},
       {kinds[4],
        Counter{options.find<i64>("scale"), options.find<i64>("depth").value_or(Counter().depth),
                is_set("bias_input")}},
       {kinds[5], tree_from(options)}});
  validate(adder);
  return adder;
}

std::string describe(const Adder& adder) {
  if (const auto* mux = std::get_if<Mux>(&adder))
    return text("mux(select=", describe(mux->select),
                mux->group ? text(", group=", *mux->group) : "", ")");
  return call_text(kinds[adder.index()], options_of_any(adder));
}

}  // namespace bitspike::detail
