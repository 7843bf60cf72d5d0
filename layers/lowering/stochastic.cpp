#include <algorithm>
#include <limits>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/layers/lowering/sent_sums.hpp"
#include "bitspike/layers/lowering/stochastic_operands.hpp"
#include "bitspike/layers/lowering/streaming.hpp"

namespace bitspike::detail {
namespace {

/// One layer under a stochastic design.
class Builder {
 public:
  Builder(Lowering& lowering, const Stochastic& design, const RealConv& layer,
          const Shape& output_shape, double range)
      : lowering_(lowering),
        placement_(lowering.placement()),
        design_(with_widths(design)),
        layer_(layer),
        shape_(layer.shape),
        output_shape_(output_shape),
        range_(range),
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
    Prefixes prefixes{"its counts in each cycle are too many"};
    if (can_wire(shape_, design_.length)) {
      const Wiring wiring = wire(gates(shape_, 2));
      const int rails = lower_input_streams(lowering_, design_, shape_, levels, 2);
      prefixes = offer_cycle_counts(wiring, rails, layer_.bias);
      offer_rail_counts(wiring.step, lowering_.emit(wiring.step, {rails}));
    }
    lowering_.offer_prefixes(prefixes);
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
    Value streams = input_streams(input);
    const Convolution shape = multiplexed(streams);
    Gates all = gates(shape, streams.streams.value().wires.rails);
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
    lowering_.offer_prefixes(offer_cycle_counts(wiring, streams.id, after.bias));
    lowering_.resolved().selected = wiring.selected;
    const bool sends = placement_.passing.sends && design_.link.kind != Link::Kind::Regenerated;
    const std::optional<SkippedPool>& skips = placement_.passing.skips;
    if (sends && skips && std::holds_alternative<Ramp>(skips->select)) {
      fail(
          "a pool that skips by a ramp gives each pixel a stretch of cycles, which no "
          "counter-adder can follow; "
          "give Skip a select such as Halton(7), or the design link='regenerated'");
    }
    GateConv totals = wiring.step;
    if (counter != nullptr && !sends) {
      lowering_.watch();
      totals.counter_adder.value().tally = lowering_.count_overflows();
    }
    const int ones = lowering_.emit(totals, {streams.id});
    offer_rail_counts(totals, ones);
    const Sums sums = sums_of(lowering_.emit(combining(wiring), {ones}),
                              std::max(shape_.fan_in(), wiring.step.terms() * wiring.worth *
                                                            (wiring.step.tree.empty() ? 0 : 2)) *
                                  design_.length,
                              full_count(wiring));
    if (!sends) return lower_output(lowering_, after, sums);
    offer_sums(lowering_, sums);
    return sent_sums(lowering_, {wiring, streams.id, output_shape_, after.bias});
  }

  /// Some cycles in each step.
  Value synapses(const Value& input) {
    if (!is_fused(design_)) {
      fail(
          "in a network with neurons, a design must be split-unipolar with AND and exact counting, "
          "with generators that restart and are shared as by default, levels that are loaded at "
          "once, and faults only in stored weights");
    }
    const i32 top = placement_.spikes ? placement_.inputs.value().top : 1;
    const i64 cycles = design_.cycles_per_step, largest = shape_.fan_in() * top * cycles;
    require_between(cycles == 1 ? "a neuron's inputs times their spikes in a step"
                                : "a neuron's inputs times their spikes and cycles in a step",
                    largest, 1, std::numeric_limits<i32>::max());
    require_between("its inputs or outputs times the cycles of a step",
                    std::max(shape_.inputs(), shape_.outputs()) * cycles, 1, max_layer_elements);
    const Value bits = step_inputs(input);
    CycleConv step{shape_, weights_.levels, source(Use::weights), top,
                   !bits.non_negative && !placement_.spikes};
    if (cycles > 1)
      step.several = {cycles, placement_.spikes ? std::nullopt : std::optional(encoder()),
                      placement_.shortcuts};
    return output(layer_, lowering_.emit(step, {bits.id}), largest,
                  static_cast<double>(top * cycles));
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

  /// With their faults. They are offered.
  Value input_streams(const Value& input) {
    int rails = placement_.input_rails;
    require_between("the rails of its input", rails, 0, rails_of(design_.coding));
    const bool bipolar = design_.coding == Coding::Bipolar;
    int id = 0;
    if (input.streams) {
      lowering_.resolve_inputs().range = range_;
      const Value own =
          recoded(lowering_, input, {-1, range_, bipolar, design_.coding == Coding::Unipolar});
      rails = own.streams.value().wires.rails;
      id = with_input_faults(lowering_, design_, own.id, shape_.inputs() * rails);
    } else if (rails > 0) {
      lowering_.resolve_inputs();
      id = lower_given_streams(lowering_, design_, shape_, rails);
    } else {
      const Value levels = lower_input_levels(lowering_, design_, input).value;
      rails = rails_of_inputs(design_, levels);
      id = lower_input_streams(lowering_, design_, shape_, levels, rails);
    }
    Value streams{id, input.shape, range_};
    streams.streams = {{rails, bipolar}, design_.length};
    Probe probe = lowering_.probe("", {id, input.shape}, streams.element_bytes());
    if (design_.coding == Coding::SplitUnipolar) add_axis(probe, "rail", rails);
    offer_streams(probe);
    return streams;
  }

  /// Where padding must be a stream, or a pool skips computation, the adders read another image.
  /// Makes that of `streams`, and returns the convolution on it.
  Convolution multiplexed(Value& streams) {
    const Passing& passing = placement_.passing;
    const auto pads = [](const Axis& axis) { return axis.pad_before + axis.pad_after > 0; };
    const bool pads_bipolar =
        design_.coding == Coding::Bipolar && (pads(shape_.rows) || pads(shape_.columns));
    if (pads_bipolar && passing.skips)
      fail("bipolar padding adds nothing, so a pool cannot skip through it");
    const bool passes_bits = design_.link.kind == Link::Kind::Direct ||
                             (std::holds_alternative<adders::Mux>(design_.adder) &&
                              design_.link.kind != Link::Kind::Regenerated);
    if (!passing.skips && !(pads_bipolar && passing.sends && passes_bits)) return shape_;

    Window pool;
    pool.rows.outputs = shape_.rows.outputs;
    pool.columns.outputs = shape_.columns.outputs;
    std::vector<i64> taps(design_.length);
    if (passing.skips) {
      pool = passing.skips->window;
      taps = selected_inputs(passing.skips->select, design_.length, pool.taps(), placement_.node);
      output_shape_ = {shape_.filters, pool.rows.outputs, pool.columns.outputs};
    }
    // A pixel of the pool's window is that many strides further into the padded image.
    Window moving = shape_;
    Convolution shape = shape_;
    for (Axis Window::*axis : {&Window::rows, &Window::columns}) {
      const Axis &own = shape_.*axis, &pooled = pool.*axis;
      const int size = own.pad_before + own.size + own.pad_after - (pooled.kernel - 1) * own.stride;
      moving.*axis = {own.size, pooled.kernel, 1, own.stride, own.pad_before, own.pad_after, size};
      const int stride = pooled.outputs > 1 ? own.stride * pooled.stride : 1;
      shape.*axis = {size, own.kernel, stride, own.dilation, 0, 0, pooled.outputs};
    }
    require_between("the number of its padded inputs", shape.inputs(), 1, max_layer_elements);
    streams = selected(lowering_, streams, moving, taps);
    return shape;
  }

  Gates gates(const Convolution& shape, int input_rails) const {
    return {
        shape,           design_.length,
        design_.coding,  input_rails,
        weight_streams_, design_.multiplier == Multiplier::Conditional,
        design_.adder,   {},
        placement_.node, of_weights(generated_weights(design_, shape_, weights_, placement_.node)),
        design_.gate};
  }

  Sums sums_of(int counts, i64 largest, double full) const {
    return {"counts",
            {.id = counts, .shape = output_shape_, .word = Word::up_to(largest, true)},
            largest,
            full};
  }

  Value output(const RealConv& layer, int counts, i64 largest, double full) {
    return lower_output(lowering_, layer, sums_of(counts, largest, full));
  }

  double full_count(const Wiring& wiring) const {
    return static_cast<double>(design_.length) / static_cast<double>(wiring.scale);
  }

  i32 most_ones() const {
    const auto* exact = std::get_if<adders::Exact>(&design_.adder);
    return exact != nullptr && exact->bits ? (i32{1} << *exact->bits) - 1
                                           : std::numeric_limits<i32>::max();
  }

  CombineRails combining(const Wiring& wiring) {
    const bool bipolar = design_.coding == Coding::Bipolar;
    const i64 pixels = wiring.step.shape.output_pixels();
    CombineRails step{shape_.filters,
                      rails_of(design_.coding),
                      count_factor(wiring, design_.coding),
                      {{pixels}, bipolar ? wiring.bits : std::vector<i32>(pixels)},
                      most_ones()};
    if (step.most == std::numeric_limits<i32>::max()) return step;
    lowering_.watch();
    step.tally = lowering_.count_overflows();
    return step;
  }

  StreamBits encoder() const {
    return {shape_.input_pixels(), shape_.channels, source(Use::inputs), design_.streaming};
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
    if (design_.cycles_per_step > 1) return levels;
    levels.id = lowering_.emit(encoder(), {levels.id});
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

  std::string why_no_prefixes(const Wiring& wiring) const {
    const auto* mux = std::get_if<adders::Mux>(&design_.adder);
    const auto is_ramp = [](const Generator& generator) {
      return std::holds_alternative<Ramp>(generator);
    };
    if (is_ramp(design_.weights) || is_ramp(design_.link.generator) ||
        (placement_.encodes && is_ramp(design_.inputs)) || (mux != nullptr && is_ramp(mux->select)))
      return "the ones of a ramp, or of the counter multiplier, all come first";
    if (placement_.passing.skips) return "its pool gives each pixel cycles of its own";
    if (most_ones() < std::numeric_limits<i32>::max()) return "its counter can be full";
    const bool varies =
        mux != nullptr && design_.coding == Coding::Bipolar &&
        std::ranges::min(wiring.bits) < ceil_div(shape_.fan_in(), wiring.scale) * design_.length;
    return varies ? "its bipolar MUX passes nothing in some cycles" : "";
  }

  Prefixes offer_cycle_counts(const Wiring& wiring, int streams, const Tensor<float>& bias) {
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
    for (const float scale : weights_.scales)
      prefixes.units.push_back(unit_of_sum(static_cast<float>(range_), scale, full_count(wiring)));
    return prefixes;
  }

  void offer_rail_counts(const GateConv& step, int ones) {
    const int rails = rails_of(design_.coding);
    if (most_ones() < std::numeric_limits<i32>::max()) {
      const Tensor<i32> no_offset({1}, {0});
      ones = lowering_.emit(
          CombineRails{element_count(output_shape_) * rails, 1, 1, no_offset, most_ones()}, {ones});
    }
    Probe probe = lowering_.probe("rail_counts", {ones, output_shape_}, i64{4} * rails);
    probe.element = Element::level;
    probe.word = Word::up_to(
        std::max(shape_.fan_in(), step.tree.empty() ? 0 : step.terms()) * design_.length, false);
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
  Shape output_shape_;
  double range_;
  const ResolvedWeights& weights_;
  std::function<Tensor<u64>()> weight_streams_;
};

Value lower_sums(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                 const Value& input, const Shape& output_shape) {
  const Placement& placement = lowering.placement();
  Builder builder(lowering, design, layer, output_shape,
                  input.streams ? input.unit.value() : placement.inputs.value().range);
  if (placement.one_bit_a_step) return builder.synapses(input);
  const Passing& passing = placement.passing;
  const bool only_numbers = placement.input_rails == 0 && !passing.takes && !passing.skips &&
                            (!passing.sends || design.link.kind == Link::Kind::Regenerated);
  return is_fused(design) && only_numbers ? builder.fused(input) : builder.wired(input);
}

}  // namespace

Value lower_stochastic(Lowering& lowering, const Stochastic& design, const RealConv& layer,
                       const Value& input, const Shape& output_shape) {
  const Placement& placement = lowering.placement();
  const auto [scaled, reals] = placement.channel_ranges.empty()
                                   ? std::pair(layer, input)
                                   : with_channel_ranges(lowering, layer, input);
  Value output = lower_sums(lowering, design, scaled, reals, output_shape);
  if (!placement.passing.sends) return output;
  // The pools and joins behind it take these too, so a trace must hold them.
  lowering.resolved().registers = counter_adder_format(design);
  const Link& link = design.link;
  if (!output.streams) output = regenerated(lowering, output, placement.passing.of_output);
  if (link.delay == 0) return output;
  const i64 streams = element_count(output.shape) * output.streams.value().wires.rails;
  output.id = lowering.emit(
      ShiftStream{design.length, std::min(link.delay, design.length), streams}, {output.id});
  return output;
}

}  // namespace bitspike::detail
