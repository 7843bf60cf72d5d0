#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Neighbours with the same delay.
struct Delayed {
  i64 first, count, age;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const Delay& delay) {
  const i64 size = delay.steps.size(), longest = delay.longest;
  std::vector<Delayed> runs;
  for (i64 i = 0; i < size; ++i) {
    if (runs.empty() || runs.back().age != delay.steps[i]) runs.push_back({i, 0, delay.steps[i]});
    ++runs.back().count;
  }
  const double seconds = element_seconds * static_cast<double>(size + 8 * std::ssize(runs));
  return as_kernel({0, seconds}, [=, real = delay.real](Queue& /*queue*/, const Batch& batch) {
    Buffer result = allocate_host(4 * batch.samples * size);
    const Buffer state = allocate_host(4 * batch.sequences() * longest * size);
    // The rows of a sequence's result, and then those of its state.
    const i64 rows = batch.steps + longest;
    const auto copy_rows = [&](i64 sequence, Range within) {
      const u32* inputs = operand<u32>(batch) + sequence * batch.steps * size;
      const u32* before = elements<u32>(*batch.state) + (sequence + 1) * longest * size;
      const auto copy = [&](i64 step, const Delayed& run, u32* row) {
        const u32* from = (step < run.age ? before : inputs) + (step - run.age) * size + run.first;
        const bool stored = real && run.age > 0 && step >= run.age;
        for (i64 i = 0; i < run.count; ++i) {
          row[run.first + i] = stored ? BS_BITS_OF(canonical(BS_FLOAT_OF_BITS(from[i]))) : from[i];
        }
      };
      for (i64 row = within.first; row < within.end(); ++row) {
        if (row < batch.steps) {
          u32* out = elements<u32>(result) + (sequence * batch.steps + row) * size;
          for (const Delayed& run : runs) copy(row, run, out);
        } else {
          copy(batch.steps, {0, size, rows - row},
               elements<u32>(state) + (sequence * longest + row - batch.steps) * size);
        }
      }
    };
    parallel_ranges(batch.sequences() * rows, seconds,
                    [&](Range range) { by_periods(range, rows, copy_rows); });
    *batch.state = state;
    return result;
  });
}

}  // namespace bitspike::detail::cpu
