// A sum takes passes, each of which climbs several levels of the tree.

#include <utility>

#include "bitspike/gpu/steps/numbers/paths.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 tile = 4096;
constexpr i64 column_span = 32;  ///< of `sum_columns`

Recipe sum_recipe(const char* types) {
  return {embedded_source({"sum.cl"}), text(types, " -DTILE=", tile)};
}

const Recipe& recipe_of_pass(Sum::Of of, bool first) {
  static const Recipe reals = sum_recipe("-DUNIT=float -DTOTAL=float -DFINISH=finish_sum");
  static const Recipe with_sign = sum_recipe("-DUNIT=int -DTOTAL=long -DFINISH=(long)");
  static const Recipe without_sign = sum_recipe("-DUNIT=uint -DTOTAL=long -DFINISH=(long)");
  static const Recipe totals = sum_recipe("-DUNIT=long -DTOTAL=long -DFINISH=(long)");
  if (of == Sum::Of::reals) return reals;
  if (!first) return totals;
  return of == Sum::Of::signed_integers ? with_sign : without_sign;
}

struct Pass {
  const Function& function;
  i64 length, span;
};

std::vector<Pass> passes_of(Context& context, const Sum& step) {
  const bool rows = step.inner == 1;
  std::vector<Pass> passes;
  for (i64 length = step.length; passes.empty() || length > 1;) {
    const auto whole = static_cast<i64>(std::bit_ceil(static_cast<u64>(length)));
    passes.push_back({context.function(recipe_of_pass(step.of, passes.empty()),
                                       rows ? "sum_rows" : "sum_columns"),
                      length, rows ? std::clamp<i64>(whole, 4, tile) : column_span});
    length = ceil_div(length, passes.back().span);
  }
  return passes;
}

}  // namespace

std::unique_ptr<Kernel> prepare_sum(const Target& target, const Sum& step, int group_size) {
  const i64 bytes = output_bytes(step);
  std::vector<Pass> passes = passes_of(target.context, step);
  Cost cost = streaming_cost(target, 4 * step.outer * step.length * step.inner + bytes);
  cost.sample_bytes = passes.size() > 1 ? 2 * bytes * passes[1].length : 0;
  return kernel_of(cost, [=, passes = std::move(passes)](DeviceQueue& queue, const Batch& batch) {
    const i64 rows = batch.samples * step.outer;
    Buffer totals = batch.operands[0];
    for (const auto& [function, length, span] : passes) {
      const i64 spans = ceil_div(length, span);
      const Buffer in = std::exchange(totals, queue.allocate(batch.samples * bytes * spans));
      if (step.inner == 1) {
        queue.launch_groups(function, ceil_div(rows, tile / span) * spans, group_size,
                            {in, totals, as_uint(rows), as_uint(length), as_uint(spans),
                             std::countr_zero(as_uint(span))});
      } else {
        queue.launch(function, rows * spans * step.inner,
                     {in, totals, as_uint(length), as_uint(spans), as_uint(step.inner)});
      }
    }
    return totals;
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Sum& step) {
  return prepare_sum(target, step, 256);
}

}  // namespace bitspike::detail::gpu
