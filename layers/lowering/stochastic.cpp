#include <algorithm>
#include <limits>

#include "bitspike/bitstream/wiring.hpp"
#include "bitspike/layers/lowering/stochastic_operands.hpp"

namespace bitspike::detail {
namespace {

/// Whether the steps that encode as they multiply can build it. Otherwise its streams are explicit.
bool is_fused(const Stochastic& design) {
  const bool faulty_streams = design.faults && (design.faults->inputs || design.faults->weights);
  return design.coding == Coding::SplitUnipolar && design.multiplier == Multiplier::Gate &&
         counts_exactly(design.adder) && is_plain(design.inputs) && is_plain(design.weights) &&
         !faulty_streams;
}

/// One layer under a stochastic design.
class Builder {
 public:
  Builder(Lowering& lowering, const Stochastic& design, const RealConv& layer,
          const Shape& output_shape)
      : lowering_(lowering),
        placement_(lowering.placement()),
        design_(with_widths(design)),
        layer_(layer),
        shape_(layer.shape),
        output_shape_(output_shape),
        range_(placement_.inputs.value().range),
        weights_(
            lowering.resolved().weights.emplace(lower_weight_levels(lowering, design_, layer))),
        weight_streams_(of_weights(weight_streams(design_, shape_, weights_, placement_.node))) {
    offer_weight_streams();
    resolve_lfsrs(lowering.resolved(), design_, shape_);
  }

  /// The steps whose inputs are levels, and whose streams never exist whole.
  Value fused(const Value& input) {
    const i64 largest = shape_.fan_in() * design_.length;
    if (largest > std::numeric_limits<i32>::max()) {
      fail(shape_.fan_in(), " inputs to a neuron at length ", design_.length,
           " are past the limit of 2^31 - 1 bits in one sum");
    }
    const auto [levels, probe] = lower_input_levels(lowering_, design_, input);
    Probe streams = probe;
    streams.value =
        lowering_.emit(Generate{shape_.inputs(), source(Use::inputs), 2, true}, {probe.value});
    streams.shape = with_leading_axis(2, probe.shape);
    streams.axes.insert(streams.axes.begin(), "rail");
    offer_streams(streams);
    if (can_wire(shape_, design_.length)) {
      const GateConv gate_level = wire(gates(2)).step;
      const int rails = lower_input_streams(lowering_, design_, shape_, levels, 2);
      offer_cycle_counts(gate_level, rails);
      offer_rail_counts(lowering_.emit(gate_level, {rails}));
    }
    const StochasticConv step{shape_,
                              weights_.levels,
                              source(Use::inputs),
                              source(Use::weights),
                              !levels.non_negative,
                              placement_.shortcuts};
    return output(layer_, lowering_.emit(step, {levels.id}), largest,
                  static_cast<double>(design_.length));
  }

  /// Any design, from explicit streams.
  Value wired(const Value& input) {
    int rails = placement_.input_rails;
    require_between("the rails of its input", rails, 0, rails_of(design_.coding));
    int streams = 0;
    if (rails > 0) {
      lowering_.resolve_inputs();
      streams = lower_given_streams(lowering_, design_, shape_, rails);
      lowering_.watch();
    } else {
      const Value levels = lower_input_levels(lowering_, design_, input).value;
      rails = levels.non_negative ? 1 : rails_of(design_.coding);
      streams = lower_input_streams(lowering_, design_, shape_, levels, rails);
    }
    Probe probe =
        lowering_.probe("", {streams, input.shape}, rails * 8 * words_for(design_.length));
    if (design_.coding == Coding::SplitUnipolar) add_axis(probe, "rail", rails);
    offer_streams(probe);

    Gates all = gates(rails);
    RealConv after = layer_;
    const auto* counter = std::get_if<adders::Counter>(&design_.adder);
    if (counter != nullptr && counter->bias_input &&
        std::ranges::any_of(layer_.bias, std::identity())) {
      all.bias = bias_streams(lowering_, design_, layer_.bias, weights_, range_);
      // A filter of zeros has no scale for a stream, so its bias is still added afterwards.
      std::vector<float> kept(layer_.bias.size());
      std::ranges::transform(layer_.bias, weights_.scales, kept.begin(),
                             [](float bias, float scale) { return scale == 0 ? bias : 0; });
      after.bias = Tensor(layer_.bias.shape(), std::move(kept));
    }
    Wiring wiring = wire(all);
    offer_cycle_counts(wiring.step, streams);
    if (counter != nullptr) wiring.step.counter_adder.value().tally = lowering_.count_overflows();
    lowering_.resolved().selected = wiring.selected;
    const int ones = lowering_.emit(wiring.step, {streams});
    offer_rail_counts(ones);
    const int counts = lowering_.emit(combining(wiring), {ones});
    return output(after, counts, shape_.fan_in() * design_.length,
                  static_cast<double>(design_.length) / static_cast<double>(wiring.scale));
  }

  /// One cycle in each step.
  Value synapses(const Value& input) {
    if (!is_fused(design_)) {
      fail(
          "where a step takes one cycle, a design must be split-unipolar with AND and exact "
          "counting, with ",
          "generators that restart and are shared as by default, and faults only in stored "
          "weights");
    }
    const i32 top = placement_.spikes ? placement_.inputs.value().top : 1;
    const i64 largest = shape_.fan_in() * top;
    require_between("a neuron's inputs times their spikes in a step", largest, 1,
                    std::numeric_limits<i32>::max());
    const Value bits = step_inputs(input);
    const CycleConv step{shape_, weights_.levels, source(Use::weights), top,
                         !bits.non_negative && !placement_.spikes};
    return output(layer_, lowering_.emit(step, {bits.id}), largest, top);
  }

 private:
  /// The same, with errors that name the layer's weights.
  template <class Made>
  std::function<Made()> of_weights(std::function<Made()> make) const {
    if (!make) return {};
    return [name = placement_.name, make = std::move(make)] {
      return explained(text("layer '", name, "': the weights"), make);
    };
  }

  Source source(Use use) const {
    return make_source(use == Use::inputs ? design_.inputs : design_.weights, design_.length, use,
                       placement_.node);
  }

  Gates gates(int input_rails) const {
    return {
        shape_,          design_.length,
        design_.coding,  input_rails,
        weight_streams_, design_.multiplier == Multiplier::Conditional,
        design_.adder,   {},
        placement_.node, of_weights(generated_weights(design_, shape_, weights_, placement_.node))};
  }

  Value output(const RealConv& layer, int counts, i64 largest, double full) {
    const Value sums{.id = counts, .shape = output_shape_, .word = Word::up_to(largest, true)};
    return lower_output(lowering_, layer, {"counts", sums, largest, full});
  }

  i32 most_ones() const {
    const auto* exact = std::get_if<adders::Exact>(&design_.adder);
    return exact != nullptr && exact->bits ? (i32{1} << *exact->bits) - 1
                                           : std::numeric_limits<i32>::max();
  }

  CombineRails combining(const Wiring& wiring) {
    const bool bipolar = design_.coding == Coding::Bipolar;
    const i64 pixels = shape_.output_pixels();
    CombineRails step{shape_.filters,
                      rails_of(design_.coding),
                      bipolar ? 2 : 1,
                      {{pixels}, bipolar ? wiring.bits : std::vector<i32>(pixels)},
                      most_ones()};
    if (step.most < std::numeric_limits<i32>::max()) step.tally = lowering_.count_overflows();
    return step;
  }

  /// What a synapse multiplies by a bit of its weight: a count of spikes, a bit from the layer
  /// before, or a bit of the stream of an input's level.
  Value step_inputs(const Value& input) {
    if (placement_.stage == Stage::streams && input.unit) {
      lowering_.resolve_inputs().range = *input.unit;
      return input;
    }
    if (placement_.spikes) return lower_levels(lowering_, input).value;
    Value levels = lower_input_levels(lowering_, design_, input).value;
    levels.id = lowering_.emit(
        StreamBits{shape_.input_pixels(), shape_.channels, source(Use::inputs), design_.streaming},
        {levels.id});
    levels.unit = range_;
    levels.word = Word::up_to(1, true);
    lowering_.offer(lowering_.probe("bits", levels));
    return levels;
  }

  static void add_axis(Probe& probe, const char* name, i64 extent) {
    probe.axes.emplace_back(name);
    probe.shape.push_back(extent);
  }

  void offer_streams(Probe probe) {
    probe.signal = "streams";
    probe.element = Element::word;
    probe.word = Word::up_to(1, false);
    add_axis(probe, "cycle_word", words_for(design_.length));
    probe.scale = {range_ / static_cast<double>(design_.length)};
    lowering_.offer(probe);
  }

  void offer_cycle_counts(GateConv step, int streams) {
    if (step.shape.outputs() * design_.length > max_layer_elements) return;
    step.per_cycle = true;
    const int rails = rails_of(design_.coding);
    Probe probe = lowering_.probe("cycle_counts", {lowering_.emit(step, {streams}), output_shape_},
                                  4 * rails * design_.length);
    probe.element = Element::level;
    probe.word = Word::up_to(shape_.fan_in(), false);
    if (rails == 2) add_axis(probe, "rail", 2);
    add_axis(probe, "cycle", design_.length);
    lowering_.offer(probe);
  }

  void offer_rail_counts(int ones) {
    const int rails = rails_of(design_.coding);
    if (most_ones() < std::numeric_limits<i32>::max()) {
      const Tensor<i32> no_offset({1}, {0});
      ones = lowering_.emit(CombineRails{shape_.outputs() * rails, 1, 1, no_offset, most_ones()},
                            {ones});
    }
    Probe probe = lowering_.probe("rail_counts", {ones, output_shape_}, i64{4} * rails);
    probe.element = Element::level;
    probe.word = Word::up_to(shape_.fan_in() * design_.length, false);
    if (rails == 2) add_axis(probe, "rail", 2);
    lowering_.offer(probe);
  }

  void offer_weight_streams() {
    const int rails = rails_of(design_.coding);
    const Shape& own = placement_.weight_shape;
    const Shape words =
        with_trailing_axis(rails == 2 ? with_leading_axis(2, own) : own, words_for(design_.length));
    lowering_.resolved().weight_streams = [make = weight_streams_, shape = shape_, rails, words,
                                           length = design_.length] {
      return Streams({public_order(make(), shape, rails).reshaped(words)}, length);
    };
  }

  Lowering& lowering_;
  const Placement& placement_;
  Stochastic design_;
  const RealConv& layer_;
  const Convolution& shape_;
  const Shape& output_shape_;
  double range_;
  const ResolvedWeights& weights_;
  std::function<Tensor<u64>()> weight_streams_;
};

}  // namespace

Value lower_stochastic(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                       const Value& input, const Shape& output_shape) {
  Builder builder(lowering, design, layer, output_shape);
  if (lowering.placement().one_bit_a_step) return builder.synapses(input);
  return is_fused(design) && lowering.placement().input_rails == 0 ? builder.fused(input)
                                                                   : builder.wired(input);
}

}  // namespace bitspike::detail
