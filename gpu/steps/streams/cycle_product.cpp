// The counts of one cycle are a binary matrix product, whose depth is the adder's group. So OR is
// min(count, 1), OR-n is min(count, n), and a counter-adder or a sender is a scan, all on the
// counts in registers. A group reads whole pieces of the inputs, and its weights are zero outside
// it.

#include <array>
#include <bit>
#include <random>

#include "bitspike/gpu/self_test.hpp"
#include "bitspike/gpu/steps/streams/gate_conv.hpp"
#include "bitspike/gpu/steps/streams/panels.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 piece_bits = 64, step_pieces = 4, most_panel_steps = 5;
constexpr i64 largest_total = 0xFFFF;
/// A shorter group is faster gate by gate, and its pieces would be many.
constexpr i64 least_group = 16;

bool has_bias(const GateConv& step) {
  return step.counter_adder && step.counter_adder->bias.size() > 0;
}

i64 group_of(const GateConv& step) {
  return step.group == 1 ? step.shape.fan_in() : std::min(step.group, step.shape.fan_in());
}

/// Whether a cycle's count is the sum of those of several groups.
bool sends_groups(const GateConv& step) {
  return step.sends && group_of(step) < step.shape.fan_in();
}

/// Each sum takes three registers with a counter-adder, and with a sender its constants too.
int widest_tile(const GateConv& step) {
  if (!step.sends) return step.counter_adder ? 64 : 128;
  const Sender& rule = step.sends->rule;
  return rule.kind == sends_bits || (rule.in_rails == 2 && !sends_groups(step)) ? 64 : 32;
}

/// The most that one job may take.
i64 slice_cycles_of(const GateConv& step) {
  return step.follows_cycles() ? step.length : largest_total / step.terms();
}

class CyclePlan {
 public:
  CyclePlan(const Target& target, const GateConv& step)
      : layout{step.shape,
               staged_axis(step.shape.rows),
               staged_axis(step.shape.columns),
               as_uint(step.length),
               as_uint(step.rails()),
               as_uint(step.inputs == GateConv::Inputs::complemented),
               as_uint(ceil_div(i64{step.shape.group_channels()} * step.rails(), piece_bits)),
               0,
               0,
               as_uint(step.group == 1 ? step.shape.fan_in() : step.group_limit)},
        pixels(i64{layout.rows.size} * layout.columns.size),
        sample_pieces(pixels * step.shape.groups * layout.planes),
        panels(planned(target, step)) {}

  i64 input_bytes() const { return 8 * sample_pieces * layout.length; }

  CycleLayout layout;
  i64 pixels, sample_pieces;
  std::vector<CyclePiece> pieces;  ///< of a cycle's steps
  PanelPlan panels;

 private:
  /// Those that hold the products from `first` to `end`, in the adder's order.
  std::vector<CyclePiece> pieces_of(i64 first, i64 end) const {
    const Axis &rows = layout.rows, &columns = layout.columns;
    const i64 streams = i64{layout.shape.group_channels()} * layout.rails;
    std::vector<CyclePiece> found;
    for (i64 at = first * layout.rails; at < end * layout.rails;) {
      const i64 own = at % streams, plane = own / piece_bits, bit = own % piece_bits;
      const auto ky = static_cast<int>(at / streams % rows.kernel);
      const auto kx = static_cast<int>(at / streams / rows.kernel);
      const i64 count = std::min({piece_bits - bit, streams - own, end * layout.rails - at});
      found.push_back(
          {as_uint(plane * pixels + i64{rows.input(0, ky)} * columns.size + columns.input(0, kx)),
           as_uint(i64{ky} * columns.kernel + kx), as_uint(plane), as_uint(bit),
           as_uint(bit + count)});
      at += count;
    }
    // A step's four loads then touch few lines of memory.
    std::ranges::sort(found, {}, &CyclePiece::offset);
    return found;
  }

  PanelPlan planned(const Target& target, const GateConv& step) {
    const i64 fan_in = step.shape.fan_in(), group = group_of(step);
    std::vector<std::vector<CyclePiece>> groups;
    i64 steps = 1;
    for (i64 first = 0; first < fan_in; first += group) {
      auto& own = groups.emplace_back(pieces_of(first, std::min(first + group, fan_in)));
      if (has_bias(step)) own.push_back({BIAS_PIECE, 0, 0, 0, 1});
      steps = std::max(steps, ceil_div(std::ssize(own), step_pieces));
    }
    // A panel costs about as much as one more step.
    const auto time = [&](i64 each) { return ceil_div(steps, each) * (each + 1); };
    i64 panel_steps = 1;
    for (i64 each = 2; each <= most_panel_steps; ++each) {
      if (time(each) < time(panel_steps)) panel_steps = each;
    }
    layout.group_panels = as_uint(ceil_div(steps, panel_steps));
    layout.cycle_panels = as_uint(std::ssize(groups) * layout.group_panels);
    for (auto& own : groups) {
      own.resize(layout.group_panels * panel_steps * step_pieces, {own.front().offset, 0, 0, 0, 0});
      pieces.insert(pieces.end(), own.begin(), own.end());
    }
    return {target, step.shape,  widest_tile(step),
            384,    panel_steps, step.length * layout.cycle_panels};
  }
};

Cost cost_of(const CyclePlan& plan, const GateConv& step) {
  const auto steps = static_cast<double>(plan.layout.group_panels * plan.panels.panel_steps);
  const double adder_steps = step.counter_adder ? 10 : step.sends ? 15 : 1.5;
  return {.sample_bytes = plan.input_bytes() +
                          output_bytes(step) * ceil_div(step.length, slice_cycles_of(step)),
          .sample_seconds = plan.panels.seconds(0.8 + adder_steps / steps) +
                            plan.panels.target.memory_seconds(
                                static_cast<double>(3 * plan.input_bytes() + output_bytes(step))),
          .weight_bytes = plan.panels.weight_bytes()};
}

/// Partial tiles, several panels in a cycle, and more stages than the ring holds.
template <bool with_counter>
bool multiplies_cycles_rightly(const Target& target) {
  constexpr i64 rows = 19, inputs = 1400, filters = 70, length = 64, limit = 16;
  std::mt19937_64 random(6);
  const auto streams = [&](i64 count) {
    std::vector<u64> words(count * inputs, ~u64{0});
    for (i64 i = 0; i < 3 * count * inputs; ++i) words[i / 3] &= random();
    return words;
  };
  const std::vector<u64> x = streams(rows), w = streams(filters);
  GateConv step{make_dense(inputs, filters), length, GateConv::Inputs::one_rail, {}, false,
                with_counter ? 1 : inputs};
  step.group_limit = with_counter ? 1 : limit;
  if (with_counter) step.counter_adder = {24, 30, false};
  DeviceQueue queue(target.context);
  const auto kernel = prepare_cycle_product(target, queue, step, queue.upload(w));
  const auto found = Tensor<i32>::sharing(
      {rows, filters}, queue.download(kernel->run(queue, {{queue.upload(x)}, rows})));
  // A prime stride meets every row and every filter.
  for (i64 i = 0; i < found.size(); i += 17) {
    std::array<i32, length> counts{};
    for (i64 input = 0; input < inputs; ++input) {
      for (u64 ones = x[i / filters * inputs + input] & w[i % filters * inputs + input]; ones != 0;
           ones &= ones - 1)
        ++counts[std::countr_zero(ones)];
    }
    CounterAdderState adder{};
    i32 total = 0;
    for (const i32 count : counts) {
      adder = step_counter_adder(adder, count, 0, 24, 30);
      total += with_counter ? adder.output : std::min<i32>(count, limit);
    }
    if (found[i] != total) return false;
  }
  return true;
}

}  // namespace

bool counts_by_cycle(const GateConv& step, bool has_disjoint_rails) {
  if (step.conditional || step.pairs || step.per_cycle || !step.tree.empty()) return false;
  const bool is_or = step.group > 1 && step.group_limit == 1;
  if (!is_or && step.inputs == GateConv::Inputs::two_rails && !has_disjoint_rails) return false;
  return (step.group == 1 && step.follows_cycles()) ||
         (step.group >= least_group && group_of(step) * step.rails() <= largest_total &&
          step.terms() <= largest_total);
}

Cost cycle_product_cost(const Target& target, const GateConv& step) {
  return cost_of(CyclePlan(target, step), step);
}

bool multiplies_cycles(const Target& target, const GateConv& step) {
  return passes(target, step.follows_cycles() ? multiplies_cycles_rightly<true>
                                              : multiplies_cycles_rightly<false>);
}

std::unique_ptr<Kernel> prepare_cycle_product(const Target& target, DeviceQueue& own,
                                              const GateConv& step, const Buffer& streams) {
  Context& context = target.context;
  const CyclePlan plan(target, step);
  const PanelPlan& panels = plan.panels;
  const CycleLayout& layout = plan.layout;
  const ResidentSending sends(own, step);
  const Recipe recipe = panels.recipe(
      "cycle_product.cl",
      text("-DCOUNTER=", flag(step.counter_adder.has_value()),
           step.sends ? text(sends.options(), " -DGROUPED=", flag(sends_groups(step))) : ""));
  const i64 slice_cycles = slice_cycles_of(step);
  const i64 unit = step.follows_cycles() ? panels.panels : layout.cycle_panels;

  const Buffer weights = own.allocate(panels.weight_bytes());
  own.launch(context.function(recipe, "lay_out_cycles"),
             weights.bytes / 4 / step.length * blocks_for(step.length),
             {streams, has_bias(step) ? own.upload(step.counter_adder.value().bias) : Buffer{},
              own.upload(plan.pieces), weights, panels.jobs(1, unit, slice_cycles), layout});
  std::vector<u32> offsets(plan.pieces.size());
  std::ranges::transform(plan.pieces, offsets.begin(), &CyclePiece::offset);

  return kernel_of(
      cost_of(plan, step),
      [=, &context, &stage = context.function(recipe, "stage_cycles"),
       &multiply = context.function(recipe, "multiply_cycles"), offsets = own.upload(offsets),
       sample_pieces = plan.sample_pieces, adder = counter_adder_of(step),
       bias = flag(has_bias(step)),
       sent_bytes = step.sends ? output_bytes(step) : 0](DeviceQueue& queue, const Batch& batch) {
        const i64 pieces = batch.samples * sample_pieces;
        const Buffer inputs = queue.allocate(8 * pieces * layout.length);
        queue.launch(stage, 2 * round_up(pieces, 4) * words_for(layout.length),
                     {batch.operands[0], inputs, layout, as_uint(pieces)});
        const PanelJobs jobs = panels.jobs(batch.samples, unit, slice_cycles);
        const Slices slices = sent_bytes > 0 ? Slices{queue.allocate(batch.samples * sent_bytes), 1}
                                             : panels.slices(queue, jobs);
        panels.launch(queue, multiply, jobs,
                      {inputs, weights, offsets, slices.sums, jobs, layout, as_uint(pieces), adder,
                       bias, sends.rule, sends.scales, sends.offsets, sends.table, batch.tallies});
        return slices.total(context, queue);
      });
}

}  // namespace bitspike::detail::gpu
