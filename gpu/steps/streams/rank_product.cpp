// Where both generators are shared, the cycles can be put in the order of the inputs' numbers. An
// input's stream is then ones up to its rank, which one shift makes in a register, so the inputs
// are never encoded in memory. Signs are those of stochastic_conv.cpp.

#include <bit>
#include <random>

#include "bitspike/gpu/self_test.hpp"
#include "bitspike/gpu/steps/numbers/paths.hpp"
#include "bitspike/gpu/steps/streams/encoder.hpp"
#include "bitspike/gpu/steps/streams/panels.hpp"
#include "bitspike/gpu/steps/streams/stochastic_conv.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 panel_terms = 16, most_part_words = 4;

i64 parts_of(const StochasticConv& step) {
  return ceil_div(step.input_source.words(), most_part_words);
}

i64 part_words(const StochasticConv& step) {
  return ceil_div(step.input_source.words(), parts_of(step));
}

PanelPlan rank_plan(const Target& target, const StochasticConv& step) {
  return {target,
          step.shape,
          128,
          512,
          4 * part_words(step) + (step.signed_inputs ? 2 : 1),
          ceil_div(step.shape.fan_in(), panel_terms) * parts_of(step)};
}

Cost rank_cost(const PanelPlan& plan) {
  const i64 bytes = 4 * (plan.shape.inputs() + plan.shape.outputs());
  return {.sample_bytes = bytes,
          .sample_seconds = plan.seconds(plan.target.tier.needs_sm_90a ? 0.7 : 1) +
                            plan.target.memory_seconds(static_cast<double>(bytes) / 2),
          .weight_bytes = plan.weight_bytes()};
}

/// Signed inputs, partial tiles, two parts, and more stages than the ring holds.
bool multiplies_ranks_rightly(const Target& target) {
  constexpr i64 rows = 19, inputs = 100, filters = 37, length = 300;
  std::mt19937 random(5);
  const auto drawn = [&]<class T>(const Shape& shape, T low, T high) {
    std::vector<T> values(element_count(shape));
    for (T& value : values) value = low + static_cast<T>(random() % (high - low + 1));
    return Tensor<T>(shape, std::move(values));
  };
  const StochasticConv step{make_dense(inputs, filters),
                            drawn({filters, inputs, 1, 1}, -64, 64),
                            {length, 6, drawn({length}, 0U, 63U)},
                            {length, 6, drawn({length}, 0U, 63U)}};
  const Tensor<i32> x = drawn({rows, inputs}, -64, 64);
  const auto kernel = prepare_rank_product(target, step);
  DeviceQueue queue(target.context);
  const auto found = Tensor<i32>::sharing(
      {rows, filters}, queue.download(kernel->run(queue, {{queue.upload(x)}, rows})));
  // A prime stride meets every row and every filter.
  for (i64 i = 0; i < found.size(); i += 7) {
    i32 sum = 0;
    for (i64 input = 0; input < inputs; ++input) {
      const i32 a = x[i / filters * inputs + input], w = step.weights[i % filters * inputs + input];
      i32 ones = 0;
      for (i64 t = 0; t < length; ++t) {
        ones += static_cast<i32>(step.input_source.sequence[t] < as_uint(std::abs(a))) &
                static_cast<i32>(step.weight_source.sequence[t] < as_uint(std::abs(w)));
      }
      sum += a * w < 0 ? -ones : ones;
    }
    if (found[i] != sum) return false;
  }
  return true;
}

}  // namespace

bool multiplies_ranks(const Target& target) {
  return target.tier.has_tensor_cores() && passes(target, multiplies_ranks_rightly);
}

std::unique_ptr<Kernel> prepare_rank_product(const Target& target, const StochasticConv& step) {
  Context& context = target.context;
  const Convolution& shape = step.shape;
  const PanelPlan plan = rank_plan(target, step);
  const u32 parts = as_uint(parts_of(step));
  const Recipe recipe = plan.recipe(
      "rank_product.cl", text("-DWORDS=", part_words(step), " -DSIGNED=", flag(step.signed_inputs),
                              " -DIN_FOURS=", flag(shape.group_channels() % 4 == 0),
                              " -DONE_PART=", flag(parts == 1)));
  DeviceQueue own(context);
  const Encoder encoder(context, own, weights_in_input_order(step));
  const DeviceRanks ranks(context, Ranks::of_cycles(step.input_source));
  const Buffer terms = own.upload(terms_of(shape, panel_terms));
  const Buffer weights = own.allocate(plan.weight_bytes());
  own.launch(context.function(recipe, "lay_out_weights"),
             plan.tiles() * plan.panels * plan.filters * 4,
             {own.upload(step.weights), weights, encoder.generator, encoder.numbers,
              plan.jobs(1, 1, plan.panels), shape.group_channels(), shape.taps(), parts});
  const Function& multiply = context.function(recipe, "multiply_ranks");
  return kernel_of(rank_cost(plan),
                   [=, &context, &multiply](DeviceQueue& queue, const Batch& batch) {
                     const PanelJobs jobs = plan.jobs(batch.samples, 1, plan.panels);
                     const Slices slices = plan.slices(queue, jobs);
                     plan.launch(queue, multiply, jobs,
                                 {ranks.of(queue, batch.operands[0]), weights, terms, slices.sums,
                                  jobs, plan.shape, parts});
                     return slices.total(context, queue);
                   });
}

std::optional<Offer> rank_product_offer(const Target& target, const StochasticConv& step) {
  if (!step.input_source.shared() || !step.weight_source.shared()) return {};
  const Cost cost = rank_cost(rank_plan(target, step));
  return Offer{cost.sample_seconds, [&, bytes = cost.weight_bytes]() -> std::unique_ptr<Kernel> {
                 if (!multiplies_ranks(target)) return nullptr;
                 return kept_whole(target, bytes,
                                   [&] { return prepare_rank_product(target, step); });
               }};
}

}  // namespace bitspike::detail::gpu
