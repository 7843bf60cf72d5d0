#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

void advance_delta(const Isa& isa, const GatedDelta& delta, const Batch& batch, i64 matrix,
                   Range rows, const Buffer& result, const Buffer& state) {
  const auto& [heads, keys, values, scale] = delta;
  for (i64 step = 0; step < batch.steps; ++step) {
    const i64 head = (matrix / heads * batch.steps + step) * heads + matrix % heads;
    const float* before = elements<float>(step == 0 ? *batch.state : state);
    for (i64 row = rows.first; row < rows.end(); row += isa.lanes) {
      const i64 in_state = (matrix * values + row) * keys;
      isa.arithmetic.gated_delta({.query = operand<float>(batch, 0) + head * keys,
                                  .key = operand<float>(batch, 1) + head * keys,
                                  .values = operand<float>(batch, 2) + head * values + row,
                                  .decay = operand<float>(batch, 3)[head],
                                  .beta = operand<float>(batch, 4)[head],
                                  .scale = scale,
                                  .rows = std::min<i64>(isa.lanes, rows.end() - row),
                                  .keys = keys,
                                  .state = before + in_state,
                                  .new_state = elements<float>(state) + in_state,
                                  .out = elements<float>(result) + head * values + row});
    }
  }
}

}  // namespace

/// The rows of the state do not depend on each other, so a few of them stay in cache for all steps.
std::unique_ptr<Kernel> drive(const Isa& isa, const GatedDelta& step) {
  constexpr i64 cached_elements = 4096;
  const double row_seconds = element_seconds * static_cast<double>(step.keys + 32);
  const Cost cost{.sample_seconds = row_seconds * static_cast<double>(step.heads * step.values)};
  return as_kernel(cost, [=, &isa](Queue& /*queue*/, const Batch& batch) {
    Buffer result = allocate_host(batch.samples * output_bytes(step));
    const Buffer state = allocate_host(batch.state->bytes);
    const i64 bands = ceil_div(step.values, isa.lanes);
    const auto advance_all = [&](i64 matrix, Range within) {
      const i64 most = std::max<i64>(cached_elements / (step.keys * isa.lanes), 1) * isa.lanes;
      const i64 end = std::min(within.end() * isa.lanes, step.values);
      for (i64 row = within.first * isa.lanes; row < end; row += most) {
        advance_delta(isa, step, batch, matrix, {row, std::min(most, end - row)}, result, state);
      }
    };
    parallel_ranges(batch.sequences() * step.heads * bands,
                    row_seconds * static_cast<double>(batch.steps * isa.lanes),
                    [&](Range range) { by_periods(range, bands, advance_all); });
    *batch.state = state;
    return result;
  });
}

}  // namespace bitspike::detail::cpu
