#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// The rows of the state do not depend on each other, so a few of them stay in cache for all steps.
class DeltaKernel final : public Kernel {
 public:
  DeltaKernel(const Isa& isa, const GatedDelta& step) : isa_(isa), step_(step) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(batch.samples * output_bytes(step_));
    const Buffer state = allocate_host(batch.state->bytes);
    const i64 bands = ceil_div(step_.values, isa_.lanes);
    const auto advance_all = [&](i64 matrix, Range within) {
      const i64 most = std::max<i64>(cached_elements / (step_.keys * isa_.lanes), 1) * isa_.lanes;
      const i64 end = std::min(within.end() * isa_.lanes, step_.values);
      for (i64 row = within.first * isa_.lanes; row < end; row += most) {
        advance(batch, matrix, {row, std::min(most, end - row)}, result, state);
      }
    };
    parallel_ranges(batch.sequences() * step_.heads * bands, seconds(batch.steps * isa_.lanes),
                    [&](Range range) { by_periods(range, bands, advance_all); });
    *batch.state = state;
    return result;
  }

  Cost cost() const override { return {.sample_seconds = seconds(step_.heads * step_.values)}; }

 private:
  static constexpr i64 cached_elements = 4096;

  double seconds(i64 rows) const {
    return element_seconds * static_cast<double>(rows * (step_.keys + 32));
  }

  void advance(const Batch& batch, i64 matrix, Range rows, const Buffer& result,
               const Buffer& state) const {
    const auto& [heads, keys, values, scale] = step_;
    for (i64 step = 0; step < batch.steps; ++step) {
      const i64 head = (matrix / heads * batch.steps + step) * heads + matrix % heads;
      const float* before = elements<float>(step == 0 ? *batch.state : state);
      for (i64 row = rows.first; row < rows.end(); row += isa_.lanes) {
        const i64 in_state = (matrix * values + row) * keys;
        isa_.arithmetic.gated_delta({.query = operand<float>(batch, 0) + head * keys,
                                     .key = operand<float>(batch, 1) + head * keys,
                                     .values = operand<float>(batch, 2) + head * values + row,
                                     .decay = operand<float>(batch, 3)[head],
                                     .beta = operand<float>(batch, 4)[head],
                                     .scale = scale,
                                     .rows = std::min<i64>(isa_.lanes, rows.end() - row),
                                     .keys = keys,
                                     .state = before + in_state,
                                     .new_state = elements<float>(state) + in_state,
                                     .out = elements<float>(result) + head * values + row});
      }
    }
  }

  const Isa& isa_;
  GatedDelta step_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const GatedDelta& step) {
  return std::make_unique<DeltaKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
