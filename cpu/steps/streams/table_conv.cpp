#include <cstring>
#include <utility>

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps/streams/scatter_layout.hpp"
#include "bitspike/cpu/steps/streams/table_choice.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr auto by_magnitude = [](const Hit& a, const Hit& b) {
  return std::abs(a.level) < std::abs(b.level);
};

class TableKernel final : public Kernel {
 public:
  TableKernel(const Convolution& shape, Table table, double sample_seconds)
      : shape_(shape),
        table_(std::move(table)),
        layout_(shape, table_.width, table_.sum_bytes),
        sample_seconds_(sample_seconds) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const i64 slice_filters = table_.slice_filters;
    Buffer result = allocate_host(4 * batch.samples * shape_.outputs());
    // Each band reads the counts of its neighbours' inputs too, so only long work is divided.
    const i64 threads = threads_for(static_cast<double>(batch.samples) * sample_seconds_ / 4);
    const i64 bands = layout_.bands();
    const Blocks blocks(shape_, batch.samples,
                        bands > 1 ? std::max(bands * batch.samples, threads) : threads,
                        shape_.columns.outputs);
    const i64 units = layout_.joined() ? 1 : ceil_div(shape_.group_filters(), slice_filters);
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

  Cost cost() const override { return {.sample_seconds = sample_seconds_}; }

 private:
  /// Scatters the inputs in these rows and channels that are not zero.
  void scatter(const i32* levels, i64 rows, Range channels, Scatter job) const {
    constexpr i64 batch = 1024;
    Hit hits[batch];
    job.hits = hits;
    i64 count = 0;
    const auto flush = [&] {
      for (i64 i = 0; !table_.ranks.is_identity && i < count; ++i) {
        hits[i].level = table_.ranks.with_sign(hits[i].level);
      }
      if (table_.sorts_hits) std::sort(hits, hits + count, by_magnitude);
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
    const Range inputs = layout_.input_rows(block.rows);
    const ReachList rows = layout_.list_rows(block.rows);
    const Buffer sums = allocate_host(block.rows.count * layout_.line_bytes());
    const auto from = [&](const auto& all, bool along_filters = true) {
      return all.data() + (along_filters && all.size() > 0 ? filters.first : 0);
    };
    const Scatter job{.hits = nullptr,
                      .hit_count = 0,
                      .rows = rows.view(),
                      .columns = layout_.columns(),
                      .run = layout_.run(filters.count),
                      .counts = from(table_.counts, table_.by_weight),
                      .channel_stride = table_.channel_stride,
                      .level_stride = table_.level_stride,
                      .weights = from(table_.weights),
                      .sums = elements<char>(sums),
                      .longs = {from(table_.long_counts, table_.by_weight), from(table_.columns),
                                table_.last_zeros.data(), table_.spacing,
                                static_cast<i32>(table_.last_zeros.size()), table_.stages.data(),
                                std::ssize(table_.stages)}};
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
          layout_.collect(*table_.kernels, job.sums, block.rows.count, kept,
                          result + group * shape_.group_filters(), pass.first > 0);
        }
      }
    }
  }

  Convolution shape_;
  Table table_;
  ScatterLayout layout_;
  double sample_seconds_;
};

}  // namespace

std::unique_ptr<Kernel> table_kernel(const Convolution& shape, Table table, double sample_seconds) {
  return std::make_unique<TableKernel>(shape, std::move(table), sample_seconds);
}

}  // namespace bitspike::detail::cpu
