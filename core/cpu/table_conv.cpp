// Stochastic sums from a table of counts. Zero inputs are skipped, and each other one adds its
// counts to all the outputs that it reaches. The table is by input level and weight or, where that
// would be too large, by input level and weight level.

#include <cstring>
#include <limits>
#include <numeric>

#include "bitspike/core/count_table.hpp"
#include "bitspike/core/cpu/blocks.hpp"
#include "bitspike/core/cpu/drivers.hpp"
#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr i64 max_table_bytes = 48 << 20;
constexpr i64 max_short = std::numeric_limits<i16>::max();

/// What is looked up, and how it is summed.
struct Table {
  Tensor<i16> counts;
  i64 width;  ///< a group's filters, rounded up
  i64 channel_stride, level_stride;
  std::vector<i16> weights;  ///< see `Scatter`
  const ScatterKernels* kernels;
  i64 sum_bytes;
  /// The channels of a group that are summed before the sums move to the output.
  std::vector<Range> passes;
  double sample_seconds;
};

/// Passes in which no 16-bit sum can overflow with these weights. None if one channel can.
std::vector<Range> short_passes(const StochasticConv& step, const Table& table) {
  const Convolution& shape = step.shape;
  // How far each filter's sum can rise and fall.
  std::vector<i64> reach(2 * i64{shape.filters});
  const auto add_fits = [&](i64 channel) {
    for (i64 filter = 0; filter < shape.filters; ++filter) {
      const i64 input = filter / shape.group_filters() * shape.group_channels() + channel;
      const i16* largest = &table.counts[(input + 1) * table.channel_stride - table.level_stride];
      for (i64 tap = 0; tap < shape.taps(); ++tap) {
        const i64 count = largest[tap * table.width + filter % shape.group_filters()];
        reach[2 * filter + (count < 0 && !step.signed_inputs ? 1 : 0)] += std::abs(count);
      }
    }
    return *std::max_element(reach.begin(), reach.end()) <= max_short;
  };
  std::vector<Range> passes{{0, 0}};
  for (i64 channel = 0; channel < shape.group_channels(); ++channel) {
    if (!add_fits(channel)) {
      std::fill(reach.begin(), reach.end(), 0);
      if (!add_fits(channel)) return {};
      passes.push_back({channel, 0});
    }
    ++passes.back().count;
  }
  return passes;
}

Table table_by_weight(const Isa& isa, const StochasticConv& step, double seconds) {
  const Tensor<i16> counts = count_table(step, count_multiple);
  const Shape& shape = counts.shape();
  const i64 row = shape[2] * shape[3];
  Table table{counts, shape[3], shape[1] * row, row, {}, &isa.short_sums, 2, {}, seconds};
  table.passes = short_passes(step, table);
  // Moving the sums out must be rare beside adding to them.
  if (table.passes.empty() ||
      (table.passes.size() > 1 && 8 * std::ssize(table.passes) > step.shape.fan_in())) {
    table.kernels = &isa.long_sums;
    table.sum_bytes = 4;
    table.passes = {{0, step.shape.group_channels()}};
  }
  return table;
}

/// A layer with a filter for each weight level, and a spare one since gathers read past an entry.
StochasticConv every_weight_level(const StochasticConv& step) {
  const i64 count = step.weight_source.top() + 2;
  std::vector<i32> levels(count);
  std::iota(levels.begin(), levels.end() - 1, 0);
  return {make_dense(1, count), {{count, 1, 1, 1}, levels}, step.input_source, step.weight_source};
}

Table table_by_level(const Isa& isa, const StochasticConv& step, double seconds) {
  const Convolution& shape = step.shape;
  const i64 width = round_up(shape.group_filters(), std::max(isa.lanes, count_multiple));
  const i64 row = shape.taps() * width;
  std::vector<i16> weights(shape.channels * row);
  parallel_ranges(shape.channels, 2e-9 * static_cast<double>(row), [&](Range channels) {
    for (i64 channel = channels.first; channel < channels.end(); ++channel) {
      const i64 first_filter = channel / shape.group_channels() * shape.group_filters();
      const i32* from = &step.weights[first_filter * shape.fan_in() +
                                      channel % shape.group_channels() * shape.taps()];
      for (i64 filter = 0; filter < shape.group_filters(); ++filter, from += shape.fan_in()) {
        for (i64 tap = 0; tap < shape.taps(); ++tap) {
          weights[channel * row + tap * width + filter] = static_cast<i16>(from[tap]);
        }
      }
    }
  });
  const Tensor<i16> counts = count_table(every_weight_level(step), count_multiple);
  return {counts,
          width,
          row,
          counts.shape()[3],
          std::move(weights),
          &isa.level_pairs,
          4,
          {{0, shape.group_channels()}},
          seconds};
}

/// What each of some input positions reaches along one axis.
struct ReachList {
  /// `visit(add)` calls `add(input, reach)` for every pair. It is called twice.
  template <class Visit>
  ReachList(i64 inputs, const Visit& visit) : starts(inputs + 2) {
    visit([&](i64 input, Reach) { ++starts[input + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    reaches.resize(starts.back());
    visit([&](i64 input, Reach reach) { reaches[starts[input + 1]++] = reach; });
  }
  Reaches view() const { return {reaches.data(), starts.data()}; }

  std::vector<i64> starts;
  std::vector<Reach> reaches;
};

/// The sums of a row run from right to left, so that an input's taps, which run from left to
/// right, meet neighbouring sums. Few filters then still make one long run, across a margin.
class TableKernel final : public Kernel {
 public:
  TableKernel(const Convolution& shape, Table table)
      : shape_(shape),
        table_(std::move(table)),
        joined_(shape.columns.stride == 1 && shape.columns.dilation == 1 && table_.width < 64),
        margin_(joined_ ? shape.columns.kernel - 1 : 0),
        line_((shape.columns.outputs + 2 * margin_) * table_.width),
        columns_(shape.columns.size, [&](const auto& add) { list_columns(add); }) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    constexpr i64 cache_bytes = 128 << 10;
    constexpr i64 slice_filters = 32;
    Buffer result = allocate(4 * batch.samples * shape_.outputs());
    // Each band reads the counts of its neighbours' inputs too, so only long work is divided.
    const i64 threads = threads_for(static_cast<double>(batch.samples) * table_.sample_seconds / 4);
    const i64 bands = ceil_div(shape_.rows.outputs * line_ * table_.sum_bytes, cache_bytes);
    const Blocks blocks(shape_, batch.samples,
                        bands > 1 ? std::max(bands * batch.samples, threads) : threads,
                        shape_.columns.outputs);
    const i64 units = joined_ ? 1 : ceil_div(shape_.group_filters(), slice_filters);
    const i64 slices = slices_for(blocks.count(), threads, units);
    parallel_for(
        blocks.count() * slices,
        [&](i64 task) {
          const Range slice = part_of(units, slices, task % slices);
          const i64 first = slice.first * slice_filters;
          const i64 end = slice.end() == units ? table_.width : slice.end() * slice_filters;
          sum_block(batch, blocks[task / slices], {first, end - first}, elements<i32>(result));
        },
        static_cast<int>(threads));
    return result;
  }

  Cost cost() const override { return {.sample_seconds = table_.sample_seconds}; }

 private:
  i64 sum_at(i64 column) const {
    return (margin_ + shape_.columns.outputs - 1 - column) * table_.width;
  }

  template <class Add>
  void list_columns(const Add& add) const {
    const Axis& axis = shape_.columns;
    for (int output = 0; output < axis.outputs + margin_; ++output) {
      for (int tap = 0; tap < (joined_ ? 1 : axis.kernel); ++tap) {
        const int input = axis.input(output, tap);
        if (axis.contains(input)) add(input, {tap * table_.width, sum_at(output)});
      }
    }
  }

  Range input_rows(Range outputs) const {
    const Axis& axis = shape_.rows;
    const i64 first = std::clamp(axis.input(static_cast<int>(outputs.first), 0), 0, axis.size);
    const i64 last = axis.input(static_cast<int>(outputs.end() - 1), axis.kernel - 1);
    return {first, std::clamp<i64>(last + 1, first, axis.size) - first};
  }

  ReachList list_rows(Range outputs, Range inputs) const {
    const Axis& axis = shape_.rows;
    return {
        inputs.count, [&](const auto& add) {
          for (i64 row = 0; row < outputs.count; ++row) {
            for (int tap = 0; tap < axis.kernel; ++tap) {
              const int input = axis.input(static_cast<int>(outputs.first + row), tap);
              if (!axis.contains(input)) continue;
              add(input - inputs.first, {tap * table_.width * shape_.columns.kernel, row * line_});
            }
          }
        }};
  }

  /// Scatters the inputs in these rows and channels that are not zero.
  void scatter(const i32* levels, i64 rows, Range channels, Scatter job) const {
    constexpr i64 batch = 1024;
    Hit hits[batch];
    job.hits = hits;
    i64 count = 0;
    const auto flush = [&] {
      job.hit_count = std::exchange(count, 0);
      table_.kernels->scatter(job);
    };
    const i32 columns = shape_.columns.size;
    const i64 stride = shape_.channels;
    const auto first = static_cast<i32>(channels.first);
    const auto end = static_cast<i32>(channels.end());
    for (i32 row = 0; row < rows; ++row) {
      for (i32 column = 0; column < columns; ++column, levels += stride) {
        for (i32 channel = first; channel < end; ++channel) {
          hits[count] = {levels[channel], channel, row, column};
          count += levels[channel] != 0 ? 1 : 0;
          if (count == batch) flush();
        }
      }
    }
    flush();
  }

  void sum_block(const Batch& batch, const Block& block, Range filters, i32* result) const {
    const Range inputs = input_rows(block.rows);
    const ReachList rows = list_rows(block.rows, inputs);
    const Buffer sums = allocate(block.rows.count * line_ * table_.sum_bytes);
    const bool by_level = !table_.weights.empty();
    const Scatter job{.hits = nullptr,
                      .hit_count = 0,
                      .rows = rows.view(),
                      .columns = columns_.view(),
                      .run = filters.count * (margin_ + 1),
                      .counts = table_.counts.data() + (by_level ? 0 : filters.first),
                      .channel_stride = table_.channel_stride,
                      .level_stride = table_.level_stride,
                      .weights = by_level ? table_.weights.data() + filters.first : nullptr,
                      .sums = elements<char>(sums)};
    const i64 columns = shape_.columns.outputs;
    const i64 kept = std::min<i64>(filters.end(), shape_.group_filters()) - filters.first;
    result += block.first_pixel(shape_) * shape_.filters + filters.first;
    for (i64 sample = 0; sample < block.samples.count; ++sample, result += shape_.outputs()) {
      const i32* levels = elements<i32>(batch.operands[0]) +
                          (block.samples.first + sample) * shape_.inputs() +
                          inputs.first * shape_.columns.size * shape_.channels;
      for (i64 group = 0; group < shape_.groups; ++group) {
        for (const Range& pass : table_.passes) {
          std::memset(job.sums, 0, sums.bytes);
          scatter(levels, inputs.count, {group * shape_.group_channels() + pass.first, pass.count},
                  job);
          for (i64 row = 0; row < block.rows.count; ++row) {
            table_.kernels->collect(
                {elements<char>(sums) + (row * line_ + sum_at(0)) * table_.sum_bytes, table_.width,
                 columns, kept,
                 result + row * columns * shape_.filters + group * shape_.group_filters(),
                 shape_.filters, pass.first > 0});
          }
        }
      }
    }
  }

  Convolution shape_;
  Table table_;
  bool joined_;  ///< whether the taps of a kernel row are one run
  i64 margin_, line_;
  ReachList columns_;
};

/// Nothing if the step can have no table, or none of a modest size.
std::optional<i64> table_bytes(const StochasticConv& step) {
  const std::optional<Shape> shape = count_table_shape(step, count_multiple);
  if (!shape || 2 * element_count(*shape) > max_table_bytes) return {};
  return 2 * element_count(*shape);
}

}  // namespace

std::unique_ptr<Kernel> drive_by_table(const Isa& isa, const StochasticConv& step,
                                       double seconds_to_beat) {
  const Convolution& shape = step.shape;
  // Inputs without a sign mostly come from a ReLU, which zeroes about half of them.
  const double density = step.signed_inputs ? 1 : 0.5;
  const double hits = density * static_cast<double>(shape.inputs());
  const auto counts = [&](i64 multiple) {
    return density * static_cast<double>(shape.output_pixels() * shape.channels) *
           static_cast<double>(shape.taps() * round_up(shape.group_filters(), multiple));
  };
  constexpr i64 cache_bytes = 1 << 20;
  if (const auto bytes = table_bytes(step)) {
    const double seconds =
        5e-9 * hits + (*bytes > cache_bytes ? 1e-10 : 4e-11) * counts(count_multiple);
    if (seconds < seconds_to_beat) {
      return std::make_unique<TableKernel>(shape, table_by_weight(isa, step, seconds));
    }
  }
  if (step.weight_source.shared() && step.weight_source.top() <= max_short &&
      table_bytes(every_weight_level(step))) {
    const double seconds = 2e-8 * hits + isa.gather_seconds * counts(isa.lanes);
    if (seconds < seconds_to_beat) {
      return std::make_unique<TableKernel>(shape, table_by_level(isa, step, seconds));
    }
  }
  return nullptr;
}

}  // namespace bitspike::detail::cpu
