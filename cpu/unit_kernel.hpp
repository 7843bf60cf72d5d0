// What the drivers of the steps without weights share.
#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"

namespace bitspike::detail::cpu {

inline constexpr double element_seconds = 2e-10;

/// A step that is so many independent units for each sample. The task is given a range of the
/// whole batch's units.
class UnitKernel final : public Kernel {
 public:
  using Task = std::function<void(const Batch& batch, Range units, const Buffer& result)>;

  UnitKernel(const Step& step, i64 units, double unit_seconds, Task task)
      : bytes_(output_bytes(step)), units_(units), seconds_(unit_seconds), task_(std::move(task)) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(batch.samples * bytes_);
    parallel_ranges(batch.samples * units_, seconds_,
                    [&](Range units) { task_(batch, units, result); });
    return result;
  }

  Cost cost() const override { return {.sample_seconds = static_cast<double>(units_) * seconds_}; }

 private:
  i64 bytes_, units_;
  double seconds_;
  Task task_;
};

template <class T>
const T* operand(const Batch& batch, int index = 0) {
  return elements<T>(batch.operands[index]);
}

/// Calls `visit(period's number, range within it)` for the pieces of a range.
template <class Visit>
void by_periods(Range range, i64 period, const Visit& visit) {
  i64 number = range.first / period;
  for (i64 first = range.first % period; range.count > 0; first = 0, ++number) {
    const i64 count = std::min(range.count, period - first);
    visit(number, Range{first, count});
    range.count -= count;
  }
}

/// Calls `visit(sample, units within it, the first one's place in the batch)` for short pieces.
template <class Visit>
void by_pieces(Range range, i64 units, i64 most, const Visit& visit) {
  by_periods(range, units, [&](i64 sample, Range within) {
    for (i64 first = within.first; first < within.end(); first += most) {
      visit(sample, Range{first, std::min(most, within.end() - first)}, sample * units + first);
    }
  });
}

}  // namespace bitspike::detail::cpu
