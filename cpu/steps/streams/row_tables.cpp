#include "bitspike/cpu/steps/streams/row_tables.hpp"

#include <numeric>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

class RowTableKernel final : public Kernel {
 public:
  RowTableKernel(const Isa& isa, const Convolution& shape,
                 std::shared_ptr<const SortedCycles> cycles, StridedLevels weights,
                 double sample_seconds)
      : isa_(isa),
        shape_(shape),
        cycles_(std::move(cycles)),
        depth_(round_up(shape.fan_in(), RowTables::inputs)),
        weights_(depth_ * shape.filters),
        sample_seconds_(sample_seconds) {
    const i64 filters = shape.group_filters(), channels = shape.group_channels();
    parallel_ranges(shape.filters, 2e-9 * static_cast<double>(depth_), [&](Range some) {
      for (i64 filter = some.first; filter < some.end(); ++filter) {
        i16* to = &weights_[filter / filters * filters * depth_ + filter % filters * inputs];
        for (i64 tap = 0, at = 0; tap < shape.taps(); ++tap) {
          const i32* from = weights.levels + filter * weights.by_filter + tap;
          for (i64 channel = 0; channel < channels; ++channel, ++at) {
            to[at / inputs * inputs * filters + at % inputs] = static_cast<i16>(
                cycles_->weight_ranks.with_sign(from[channel * weights.by_channel]));
          }
        }
      }
    });
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const i64 pixels = batch.samples * shape_.output_pixels(), outputs = pixels * shape_.filters;
    const i64 blocks = ceil_div(pixels, rows) * shape_.groups;
    const i64 threads = threads_for(static_cast<double>(batch.samples) * sample_seconds_);
    // Threads that divided the filters would each make the same tables.
    const i64 slices = slices_for(blocks, threads, ceil_div(depth_, 64));
    const Buffer result = allocate_host(4 * slices * outputs);
    i32* sums = elements<i32>(result);
    parallel_for(
        blocks * slices,
        [&](i64 task) {
          const i64 block = task / slices, first = block / shape_.groups * rows;
          const Range part = part_of(depth_ / inputs, slices, task % slices);
          sum_block(elements<i32>(batch.operands[0]), {first, std::min(rows, pixels - first)},
                    block % shape_.groups, {part.first * inputs, part.count * inputs},
                    sums + task % slices * outputs);
        },
        static_cast<int>(threads));
    for (i64 slice = 1; slice < slices; ++slice)
      std::transform(sums, sums + outputs, sums + slice * outputs, sums, std::plus());
    return {result.handle, 4 * outputs};
  }

  Cost cost() const override { return {.sample_seconds = sample_seconds_}; }

 private:
  static constexpr i64 rows = RowTables::rows, inputs = RowTables::inputs;

  /// That part of the ranks under an output pixel's window, by tap and then by channel.
  void write_window(const i32* images, i64 pixel, i64 group, Range part, i32* to) const {
    const i64 channels = shape_.group_channels(), within = pixel % shape_.output_pixels();
    const i32* image = images + pixel / shape_.output_pixels() * shape_.inputs() + group * channels;
    const Axis &down = shape_.rows, &across = shape_.columns;
    std::fill_n(to, part.count, 0);
    const i64 end = std::min(part.end(), shape_.fan_in());
    for (i64 tap = part.first / channels; tap * channels < end; ++tap) {
      const int y = down.input(static_cast<int>(within / across.outputs),
                               static_cast<int>(tap / across.kernel));
      const int x = across.input(static_cast<int>(within % across.outputs),
                                 static_cast<int>(tap % across.kernel));
      if (!down.contains(y) || !across.contains(x)) continue;
      const i64 first = std::max(part.first, tap * channels);
      std::copy_n(image + (i64{y} * across.size + x) * shape_.channels + (first - tap * channels),
                  std::min(end, (tap + 1) * channels) - first, to + (first - part.first));
    }
    if (const Ranks& ranks = cycles_->input_ranks; !ranks.is_identity)
      std::transform(to, to + part.count, to, [&](i32 level) { return ranks.with_sign(level); });
  }

  void sum_block(const i32* images, Range pixels, i64 group, Range part, i32* result) const {
    const i64 filters = shape_.group_filters(), length = std::ssize(cycles_->inputs_below);
    const Buffer windows = allocate_host(4 * rows * part.count);
    const Buffer by_input = allocate_host(4 * rows * part.count);
    for (i64 row = 0; row < pixels.count; ++row) {
      write_window(images, pixels.first + row, group, part,
                   elements<i32>(windows) + row * part.count);
    }
    std::fill(elements<i32>(windows) + pixels.count * part.count,
              elements<i32>(windows) + rows * part.count, 0);
    isa_.transpose(elements<u32>(windows), part.count, elements<u32>(by_input), rows, rows,
                   part.count, 1);
    const Buffer scratch = allocate_host(2 * rows * (inputs * (length + 1) + filters));
    const Buffer sums = allocate_host(4 * rows * filters);
    isa_.sum_by_rows({elements<i32>(by_input), cycles_->inputs_below.data(), length, part.count,
                      filters, &weights_[(group * depth_ + part.first) * filters],
                      elements<i16>(scratch), elements<i32>(sums)});
    i32* out = result + pixels.first * shape_.filters + group * filters;
    isa_.transpose(elements<u32>(sums), rows, reinterpret_cast<u32*>(out), shape_.filters, filters,
                   pixels.count, 1);
  }

  const Isa& isa_;
  Convolution shape_;
  std::shared_ptr<const SortedCycles> cycles_;
  i64 depth_;
  std::vector<i16> weights_;
  double sample_seconds_;
};

}  // namespace

SortedCycles::SortedCycles(const Source& inputs, const Source& weights)
    : input_ranks(Ranks::of_numbers(inputs)),
      weight_ranks(Ranks::of_cycles(weights)),
      inputs_below(weights.length) {
  std::iota(inputs_below.begin(), inputs_below.end(), 0);
  std::ranges::sort(inputs_below, {}, [&](i32 cycle) { return weights.sequence[cycle]; });
  for (i32& cycle : inputs_below) cycle = input_ranks.below(inputs.sequence[cycle]);
}

std::optional<double> row_table_seconds(const Isa& isa, const Convolution& shape,
                                        const Source& inputs, const Source& weights) {
  if (!inputs.shared() || !weights.shared() || inputs.length > RowTables::max_length) return {};
  // A lone sample leaves the lanes of its last block idle. Moving data costs some lines more.
  const i64 blocks = ceil_div(shape.output_pixels(), RowTables::rows) * shape.groups;
  const i64 lines = (shape.fan_in() + 16) * (inputs.length + shape.group_filters() + 32);
  return static_cast<double>(blocks) * static_cast<double>(lines) * (4e-10 + 5e-9 / isa.lanes);
}

std::unique_ptr<Kernel> row_table_kernel(const Isa& isa, const Convolution& shape,
                                         std::shared_ptr<const SortedCycles> cycles,
                                         StridedLevels weights, double sample_seconds) {
  return std::make_unique<RowTableKernel>(isa, shape, std::move(cycles), weights, sample_seconds);
}

}  // namespace bitspike::detail::cpu
