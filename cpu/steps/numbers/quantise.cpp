#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& isa, const Quantise& step) {
  const auto task = [&isa, step](const Batch& batch, Range range, const Buffer& result) {
    // The kernel makes several passes, over a piece that stays in the first-level cache.
    constexpr i64 piece = 2048;
    Tally total{};
    for (i64 at = range.first; at < range.end(); at += piece) {
      const Tally tally =
          isa.quantise(step, step.scale ? &*step.scale : nullptr, operand<u32>(batch) + at,
                       elements<i32>(result) + at, std::min(piece, range.end() - at));
      total = {total.clipped + tally.clipped, total.nans + tally.nans};
    }
    add_to_tally(batch, step.clip.tally, total.clipped);
    add_to_tally(batch, step.clip.tally + 1, total.nans);
  };
  return std::make_unique<UnitKernel>(step, step.elements, 2 * element_seconds, task);
}

}  // namespace bitspike::detail::cpu
