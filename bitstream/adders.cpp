#include "bitspike/bitstream/adders.hpp"

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/steps/streams.hpp"

namespace bitspike::detail {
namespace {

using namespace adders;

/// In the order of the variant.
constexpr const char* kinds[] = {"exact", "or", "mux", "apc", "counter"};

void check(const Exact& adder) {
  require_between("a counter's bits", adder.bits.value_or(1), 1, 30);
}
void check(const Or& adder) {
  require_between("an OR adder's group", adder.group.value_or(1), 1, max_layer_elements);
  require_between("an OR adder's n", adder.n, 1, GateConv::max_group_limit);
  if (adder.group && adder.by_column)
    fail("an OR adder's group is a number or a kernel column, not both");
}
void check(const Mux& adder) {
  validate(adder.select);
  if (!is_plain(adder.select))
    fail("a MUX's select takes no sharing, delay, rotation, seeds or restart=False");
}
void check(const Apc& /*adder*/) {}
void check(const Counter& adder) {
  require_between("a counter-adder's scale", adder.scale.value_or(1), 1, max_layer_elements);
  require_between("a counter-adder's depth", adder.depth, 2, 30);
}

Fields options_of(const Exact& adder) {
  return adder.bits ? Fields{{{"bits", *adder.bits}}} : Fields{};
}
Fields options_of(const Or& adder) {
  Fields fields;
  if (adder.by_column) fields.values["by_column"] = i64{1};
  if (adder.group) fields.values["group"] = *adder.group;
  if (adder.n != 1) fields.values["n"] = adder.n;
  return fields;
}
Fields options_of(const Mux& adder) { return {{}, {{"select", to_fields(adder.select)}}}; }
Fields options_of(const Apc& /*adder*/) { return {}; }
Fields options_of(const Counter& adder) {
  Fields fields{{{"depth", adder.depth}, {"bias_input", i64{adder.bias_input}}}};
  if (adder.scale) fields.values["scale"] = *adder.scale;
  return fields;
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
  return (gate != nullptr && loses_ones(*gate)) || std::holds_alternative<Apc>(adder);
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
        Or{options.find<i64>("group"), is_set("by_column"), options.find<i64>("n").value_or(1)}},
       {kinds[2],
        options.groups.contains("select") ? Mux{generator_from(options.group("select"))} : Mux{}},
       {kinds[3], Apc{}},
       {kinds[4],
        Counter{options.find<i64>("scale"), options.find<i64>("depth").value_or(Counter().depth),
                is_set("bias_input")}}});
  validate(adder);
  return adder;
}

std::string describe(const Adder& adder) {
  if (const auto* mux = std::get_if<Mux>(&adder))
    return text("mux(select=", describe(mux->select), ")");
  return call_text(kinds[adder.index()], options_of_any(adder));
}

}  // namespace bitspike::detail
