#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& isa, const CombineRails& step) {
  constexpr i64 cached_counts = 2048;
  const i64 pixels = step.offsets.size();
  const auto task = [=, &isa](const Batch& batch, Range range, const Buffer& result) {
    i64 held = 0;
    by_pieces(range, pixels, ceil_div(cached_counts, step.filters), [&](i64, Range some, i64 at) {
      held += isa.gates.combine_rails(step, operand<i32>(batch) + at * step.filters * step.rails,
                                      step.offsets.data() + some.first, some.count,
                                      elements<i32>(result) + at * step.filters);
    });
    if (step.tally) add_to_tally(batch, *step.tally, held);
  };
  const double seconds = 2 * element_seconds * static_cast<double>(step.filters);
  return std::make_unique<UnitKernel>(step, pixels, seconds, task);
}

}  // namespace bitspike::detail::cpu
