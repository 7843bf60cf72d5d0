#include "bitspike/layers/lowering/stochastic/signals.hpp"

#include <algorithm>
#include <limits>

namespace bitspike::detail {
namespace {

void add_axis(Probe& probe, const char* name, i64 extent) {
  probe.axes.emplace_back(name);
  probe.shape.push_back(extent);
}

}  // namespace

void StochasticSignals::offer_streams(Probe probe) const {
  probe.signal = "streams";
  probe.element = Element::word;
  probe.word = Word::up_to(1, false);
  add_axis(probe, "cycle_word", words_for(design_.length));
  probe.scale = {range_ / static_cast<double>(design_.length)};
  lowering_.offer(probe);
}

std::string StochasticSignals::why_no_prefixes(const Wiring& wiring) const {
  const auto* mux = std::get_if<adders::Mux>(&design_.adder);
  const auto is_ramp = [](const Generator& generator) {
    return std::holds_alternative<Ramp>(generator);
  };
  if (is_ramp(design_.weights) || placement_.passing.takes_ramps ||
      (placement_.encodes && is_ramp(design_.inputs)) || (mux != nullptr && is_ramp(mux->select)))
    return "the ones of a ramp, or of the counter multiplier, all come first";
  if (placement_.passing.skips) return "its pool gives each pixel cycles of its own";
  if (most_ones(design_.adder) < std::numeric_limits<i32>::max()) return "its counter can be full";
  const bool varies =
      mux != nullptr && design_.coding == Coding::Bipolar &&
      std::ranges::min(wiring.bits) < ceil_div(shape_.fan_in(), wiring.scale) * design_.length;
  return varies ? "its bipolar MUX passes nothing in some cycles" : "";
}

Prefixes StochasticSignals::offer_cycle_counts(const Wiring& wiring, int streams,
                                               const Tensor<float>& bias) const {
  GateConv step = wiring.step;
  if (step.shape.outputs() * design_.length > max_layer_elements)
    return {"its counts in each cycle are too many"};
  step.per_cycle = true;
  const int rails = rails_of(design_.coding);
  Probe probe = lowering_.probe("cycle_counts", {lowering_.emit(step, {streams}), output_shape_},
                                4 * rails * design_.length);
  probe.element = Element::level;
  probe.word = Word::up_to(step.tree.empty() ? shape_.fan_in() : step.terms(), false);
  if (rails == 2) add_axis(probe, "rail", 2);
  add_axis(probe, "cycle", design_.length);
  lowering_.offer(probe);

  Prefixes prefixes{why_no_prefixes(wiring),
                    probe,
                    false,
                    rails,
                    count_factor(wiring, design_.coding),
                    cycle_offsets(wiring, design_.coding),
                    {},
                    {bias.begin(), bias.end()},
                    design_.length,
                    design_.streaming};
  for (const float scale : lowering_.resolved().weights.value().scales)
    prefixes.units.push_back(unit_of_sum(static_cast<float>(range_), scale, wiring.full_count()));
  return prefixes;
}

void StochasticSignals::offer_rail_counts(const GateConv& step, int ones) const {
  const int rails = rails_of(design_.coding);
  if (most_ones(design_.adder) < std::numeric_limits<i32>::max()) {
    const Tensor<i32> no_offset({1}, {0});
    ones = lowering_.emit(CombineRails{element_count(output_shape_) * rails, 1, 1, no_offset,
                                       most_ones(design_.adder)},
                          {ones});
  }
  Probe probe = lowering_.probe("rail_counts", {ones, output_shape_}, i64{4} * rails);
  probe.element = Element::level;
  probe.word = Word::up_to(
      std::max(shape_.fan_in(), step.tree.empty() ? 0 : step.terms()) * design_.length, false);
  if (rails == 2) add_axis(probe, "rail", 2);
  lowering_.offer(probe);
}

void StochasticSignals::offer_weight_streams(const std::function<Tensor<u64>()>& make) const {
  const int rails = rails_of(design_.coding);
  const Shape& own = placement_.weight_shape;
  const Shape words =
      with_trailing_axis(rails == 2 ? with_leading_axis(2, own) : own, words_for(design_.length));
  lowering_.resolved().weight_streams = [make, shape = shape_, rails, words,
                                         length = design_.length] {
    return Streams({public_order(make(), shape, rails).reshaped(words)}, length);
  };
}

void StochasticSignals::offer_held_streams(Probe probe, int rails) const {
  if (design_.coding == Coding::SplitUnipolar) add_axis(probe, "rail", rails);
  offer_streams(probe);
}

}  // namespace bitspike::detail
