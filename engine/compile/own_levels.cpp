#include "bitspike/engine/compile/own_levels.hpp"

#include <algorithm>

#include "bitspike/core/finite.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

using KnownGrid = std::optional<Grid>;

KnownGrid grid_of_sum(const KnownGrid& sum, const KnownGrid& term, double sign) {
  if (!sum || !term || sum->units.empty() || sum->units != term->units) return {};
  const auto [low, high] = term->levels;
  return grid_between(sum->units, static_cast<double>(sum->levels.low + (sign > 0 ? low : -high)),
                      static_cast<double>(sum->levels.high + (sign > 0 ? high : -low)));
}

KnownGrid grid_of_both(const KnownGrid& first, const KnownGrid& second) {
  if (!first || !second) return {};
  const bool has_one_unit = first->units.size() == 1 && first->units == second->units;
  return Grid{has_one_unit ? first->units : std::vector<double>(),
              first->levels.with(second->levels)};
}

/// For each node, those of a product's operands; or else that of the sum of its edges, or of what
/// it joins them to.
std::vector<std::vector<KnownGrid>> grids_into(const Network& network) {
  const auto& nodes = network.nodes();
  std::vector<std::vector<KnownGrid>> into(nodes.size());
  std::vector<KnownGrid> out_of(nodes.size());
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    const Network::Node& node = nodes[at];
    const auto edge = [&](std::size_t index) {
      const int source = node.sources[index];
      return source == Network::input ? KnownGrid() : out_of[source];
    };
    if (node.layer->role() == Role::product) {
      into[at] = {edge(0), edge(1)};
      continue;
    }
    const JoinLayer* join = joining(*node.layer);
    const std::vector<double> signs =
        join != nullptr ? join->signs() : std::vector(node.sources.size(), 1.0);
    const bool concatenates = join != nullptr && join->concatenates();
    KnownGrid& all = into[at].emplace_back(edge(0));
    for (std::size_t i = 1; i < node.sources.size(); ++i) {
      all = concatenates    ? grid_of_both(all, edge(i))
            : signs.empty() ? KnownGrid()
                            : grid_of_sum(all, edge(i), signs[i]);
    }
    out_of[at] = join != nullptr && (concatenates || node.sources.size() > 1)
                     ? all
                     : node.layer->grid(all, shape_of(network, node.sources[0]));
  }
  return into;
}

/// Those of them that the layer keeps.
std::vector<KnownGrid> kept_inputs(const Placement& placement) {
  if (placement.is_product) return {placement.operand_grids[0], placement.operand_grids[1]};
  return {placement.input_grid};
}

std::string how_to_quantise_again(const char* operand) {
  return text(operand, "_levels=Levels(scale='tensor') quantises them again");
}

void require_word(const char* operand, const char* option, i64 bits, const LevelSpan& levels) {
  if (levels.largest() > symmetric_top(16)) {
    fail("its ", operand, "s have the levels ", levels.low, " to ", levels.high,
         ", and those of Fixed end at +-32,767; ", how_to_quantise_again(operand));
  }
  if (levels.bits() <= bits) return;
  fail("its ", operand, "s have the levels ", levels.low, " to ", levels.high, ", which take ",
       levels.bits(), " bits, and the design has ", bits, ". Give it more ", option, "; or ",
       how_to_quantise_again(operand));
}

void require_words(const Fixed& design, const Placement& placement) {
  for (const KnownGrid& grid : kept_inputs(placement)) {
    if (grid)
      require_word("input", "activation_bits", design.activation_bits.value_or(design.bits),
                   grid->levels);
  }
  if (const auto& grid = placement.weight_grid) {
    require_word("weight", "weight_bits", design.weight_bits.value_or(design.bits),
                 std::ranges::max(grid->levels, {}, &LevelSpan::bits));
    require_word("weight", "weight_bits", 16, grid->all_levels());
  }
}

/// The unit of a channel goes into the weights that meet it, so all of a filter's must share it.
void require_one_unit(const Grid& grid, const Placement& placement) {
  const bool can_scale_weights = !placement.is_product &&
                                 (placement.weight_shape[1] == 1 || !placement.weight_grid) &&
                                 chip_of(placement.arithmetic) == nullptr;
  if (grid.units.size() == 1 || (grid.units.size() > 1 && can_scale_weights)) return;
  fail("its inputs have levels of different scales, which one sum cannot keep; ",
       how_to_quantise_again("input"));
}

bool reaches_top(const Stochastic& design) {
  return design.input_levels.reaches_top && !is_counter(design.multiplier);
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 3;
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
    shown.push_back(text("'", names[i], "'"));
  return listed(shown) + (names.size() > most ? text(" and ", names.size() - most, " more") : "");
}

}  // namespace

void keep_own_levels(const Network& network, const BuiltNodes& built,
                     std::vector<Placement>& placements) {
  const auto grids = grids_into(network);
  for (Placement& placement : placements) {
    const Arithmetic& arithmetic = placement.arithmetic;
    const WeightedLayer* layer = network.nodes()[placement.node].layer->weighted();
    if ((layer == nullptr && !placement.is_product) || std::holds_alternative<Float>(arithmetic))
      continue;
    if (layer != nullptr && keeps_own_weights(arithmetic) && built.folds[placement.node] != true)
      placement.weight_grid = layer->weight_grid();
    const std::vector<KnownGrid>& own = grids[placement.node];
    const bool keeps_inputs = keeps_own_levels(input_levels_of(arithmetic));
    if (keeps_inputs && placement.is_product) {
      placement.operand_grids = {own[0], own[1]};
    } else if (keeps_inputs && placement.encodes) {
      placement.input_grid = own[0];
    }
    explained(text("layer '", placement.name, "'"), [&] {
      for (const KnownGrid& grid : kept_inputs(placement)) {
        if (grid) require_one_unit(*grid, placement);
      }
      if (const auto* design = std::get_if<Fixed>(&arithmetic)) require_words(*design, placement);
    });
  }
}

void place_own_levels(const Layer& layer, Placement& placement) {
  if (const std::optional<float> unit = layer.rounds_to())
    placement.inputs = {.range = *unit, .top = 1, .origin = LevelRange::Origin::quantiser};
  if (!placement.input_grid) return;
  const auto& [units, levels] = *placement.input_grid;
  const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
  const i32 top = levels.top(design == nullptr || reaches_top(*design));
  std::vector<float> ranges;
  ranges.reserve(units.size());
  for (const double unit : units) ranges.push_back(finite_real("the input range", unit * top));
  placement.inputs = {.range = std::ranges::max(ranges),
                      .top = design != nullptr ? input_top(*design).value() : top,
                      .origin = LevelRange::Origin::grid};
  if (ranges.size() > 1) placement.channel_ranges = ranges;
}

std::optional<std::string> requantising_warning(const Network& network, const Build& build,
                                                const Program& program) {
  const auto grids = grids_into(network);
  std::vector<std::string> inputs, weights;
  i64 shortfall = 1;
  const auto is_coarser = [&](i32 has, i32 needs) {
    shortfall = std::max<i64>(shortfall, needs / has);
    return has < needs;
  };
  for (const Placement& placement : build.outline) {
    const ResolvedLayer& built = program.layers[placement.node];
    if (!built.weights && built.operands.empty()) continue;
    const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
    const auto inputs_are_lost = [&](const KnownGrid& kept, std::size_t operand) {
      if (!kept || design == nullptr) return !kept;
      const i32 top = placement.is_product ? built.operands[operand].top : built.inputs.value().top;
      return is_coarser(top, kept->levels.top(reaches_top(*design)));
    };
    const auto weights_are_lost = [&](const std::optional<WeightGrid>& kept) {
      return !kept || (design != nullptr &&
                       is_coarser(built.weights->one - built.weights->zero,
                                  kept->all_levels().top(design->weight_levels.reaches_top)));
    };
    const std::vector<KnownGrid> kept = kept_inputs(placement);
    bool loses_inputs = false;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (grids[placement.node][i] && inputs_are_lost(kept[i], i)) loses_inputs = true;
    }
    if (loses_inputs) inputs.push_back(placement.name);
    if (built.weights && network.nodes()[placement.node].layer->weighted()->weight_grid() &&
        weights_are_lost(placement.weight_grid))
      weights.push_back(placement.name);
  }
  if (inputs.empty() && weights.empty()) return {};
  return text("the design quantises again what has levels of its own: ",
              inputs.empty() ? "" : "the inputs of " + some_of(inputs),
              inputs.empty() || weights.empty() ? "" : "; ",
              weights.empty() ? "" : "the weights of " + some_of(weights),
              shortfall > 1 ? text(". Its generators are too narrow for them, by a factor of ",
                                   shortfall, " in length")
                            : "");
}

}  // namespace bitspike::detail
