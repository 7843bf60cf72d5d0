#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

class DelayKernel final : public Kernel {
 public:
  explicit DelayKernel(const Delay& step)
      : size_(step.steps.size()), longest_(step.longest), real_(step.real) {
    for (i64 i = 0; i < size_; ++i) {
      if (runs_.empty() || runs_.back().age != step.steps[i])
        runs_.push_back({i, 0, step.steps[i]});
      ++runs_.back().count;
    }
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(4 * batch.samples * size_);
    const Buffer state = allocate_host(4 * batch.sequences() * longest_ * size_);
    // The rows of a sequence's result, and then those of its state.
    const i64 rows = batch.steps + longest_;
    const auto copy_rows = [&](i64 sequence, Range within) {
      const u32* inputs = operand<u32>(batch) + sequence * batch.steps * size_;
      const u32* before = elements<u32>(*batch.state) + (sequence + 1) * longest_ * size_;
      const auto copy = [&](i64 step, const Run& run, u32* row) {
        const u32* from = (step < run.age ? before : inputs) + (step - run.age) * size_ + run.first;
        const bool stored = real_ && run.age > 0 && step >= run.age;
        for (i64 i = 0; i < run.count; ++i) {
          row[run.first + i] = stored ? BS_BITS_OF(canonical(BS_FLOAT_OF_BITS(from[i]))) : from[i];
        }
      };
      for (i64 row = within.first; row < within.end(); ++row) {
        if (row < batch.steps) {
          u32* out = elements<u32>(result) + (sequence * batch.steps + row) * size_;
          for (const Run& run : runs_) copy(row, run, out);
        } else {
          copy(batch.steps, {0, size_, rows - row},
               elements<u32>(state) + (sequence * longest_ + row - batch.steps) * size_);
        }
      }
    };
    parallel_ranges(batch.sequences() * rows, cost().sample_seconds,
                    [&](Range range) { by_periods(range, rows, copy_rows); });
    *batch.state = state;
    return result;
  }

  Cost cost() const override {
    return {.sample_seconds = element_seconds * static_cast<double>(size_ + 8 * std::ssize(runs_))};
  }

 private:
  /// Neighbours with the same delay.
  struct Run {
    i64 first, count, age;
  };

  i64 size_, longest_;
  bool real_;
  std::vector<Run> runs_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const Delay& step) {
  return std::make_unique<DelayKernel>(step);
}

}  // namespace bitspike::detail::cpu
