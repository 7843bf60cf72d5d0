// Chooses and makes a table of counts. As the length grows, each kind gives way to one that is
// only a little slower. See docs/cpu.md.

#include "bitspike/cpu/steps/streams/table_choice.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/cascade.hpp"
#include "bitspike/cpu/steps/streams/row_tables.hpp"
#include "bitspike/cpu/steps/streams/scatter_layout.hpp"

namespace bitspike::detail::cpu {
namespace {

// In the order of the weights' numbers, a weight's stream is ones up to its rank and zeros after.
// So a product's count is the input's ones before one of its bytes, plus some bits of that byte.
// A stream of up to 256 cycles fits the tables of a byte shuffle, which is faster than a gather.

/// A `ShuffledStream` for each rank of an input.
Tensor<i16> shuffled_streams(const SortedCycles& cycles) {
  std::vector<ShuffledStream> streams(cycles.input_ranks.count());
  for (i64 at = 0; at < std::ssize(cycles.inputs_below); ++at) {
    for (i64 rank = cycles.inputs_below[at] + 1; rank < std::ssize(streams); ++rank) {
      streams[rank].bits[at / 8] |= 1 << at % 8;
    }
  }
  for (ShuffledStream& stream : streams) {
    for (i64 byte = 1; byte < std::ssize(stream.bits); ++byte) {
      stream.ones_before[byte] =
          stream.ones_before[byte - 1] + std::popcount(stream.bits[byte - 1]);
    }
  }
  std::vector<i16> shorts(streams.size() * sizeof(ShuffledStream) / sizeof(i16));
  std::memcpy(shorts.data(), streams.data(), shorts.size() * sizeof(i16));
  return {{std::ssize(shorts)}, std::move(shorts)};
}

/// (channels, taps, `width`), in blocks of `shuffled_filters`: a byte of each weight's place, and
/// then its mask. Filters that are half a block apart share 16 bits. A place is the number of the
/// weight's last byte, with bit 4 moved to bit 7, and has the sign in bits 5 and 6.
std::vector<i16> shuffled_weights(const StochasticConv& step, const Ranks& ones, i64 width) {
  constexpr i64 half = shuffled_filters / 2;
  const Convolution& shape = step.shape;
  const i64 taps = shape.taps(), row = taps * width;
  const i64 filters = shape.group_filters(), channels = shape.group_channels();
  std::vector<i16> blocks(shape.channels * row);
  parallel_ranges(shape.channels, 3e-9 * static_cast<double>(row), [&](Range some) {
    for (i64 channel = some.first; channel < some.end(); ++channel) {
      const i32* from =
          &step.weights[channel / channels * filters * shape.fan_in() + channel % channels * taps];
      for (i64 filter = 0; filter < filters; ++filter, from += shape.fan_in()) {
        i16* to = &blocks[channel * row + filter / shuffled_filters * shuffled_filters];
        const int shift = filter / half % 2 == 0 ? 0 : 8;
        for (i64 tap = 0; tap < taps; ++tap, to += width) {
          const i32 last = ones.below(std::abs(from[tap])) - 1;
          if (last < 0) continue;
          const i32 place = (last / 8 & 15) | (last & 0x80) | (from[tap] < 0 ? 0x60 : 0x20);
          i16 &places = to[filter % half], &masks = to[half + filter % half];
          places = static_cast<i16>(places | place << shift);
          masks = static_cast<i16>(masks | ((2 << last % 8) - 1) << shift);
        }
      }
    }
  });
  return blocks;
}

constexpr i64 max_table_bytes = 48 << 20;
constexpr i64 near_table_bytes = 1 << 20;
constexpr i64 pass_bytes = 256 << 10;
/// A few comparisons cost less than the misses of a larger table.
constexpr double least_spacing = 16;

/// Passes of at most `most` channels, in which no 16-bit sum can overflow. None if one channel can.
/// `largest(filter, channel, tap)` is a weight's signed count for the largest input.
template <class Largest>
std::vector<Range> short_passes(const StochasticConv& step, i64 most, const Largest& largest) {
  const Convolution& shape = step.shape;
  // How far each filter's sum can rise and fall.
  std::vector<i64> reach(2 * i64{shape.filters});
  const auto add_fits = [&](i64 channel) {
    for (i64 filter = 0; filter < shape.filters; ++filter) {
      for (i64 tap = 0; tap < shape.taps(); ++tap) {
        const i64 count = largest(filter, channel, tap);
        reach[2 * filter + (count < 0 && !step.signed_inputs ? 1 : 0)] += std::abs(count);
      }
    }
    return *std::max_element(reach.begin(), reach.end()) <= max_short;
  };
  std::vector<Range> passes{{0, 0}};
  for (i64 channel = 0; channel < shape.group_channels(); ++channel) {
    if (passes.back().count == most || !add_fits(channel)) {
      std::fill(reach.begin(), reach.end(), 0);
      if (!add_fits(channel)) return {};
      passes.push_back({channel, 0});
    }
    ++passes.back().count;
  }
  return passes;
}

Table table_by_weight(const Isa& isa, const StochasticConv& step, const Ranks& ranks) {
  const Tensor<i16> counts = count_table(step, ranks, count_multiple);
  const Shape& shape = counts.shape();
  const i64 row = shape[2] * shape[3];
  Table table{ranks, shape[3], shape[1] * row, row, true, &isa.short_sums, 2, {}, counts};
  const i64 filters = step.shape.group_filters(), channels = step.shape.group_channels();
  table.passes = short_passes(step, channels, [&](i64 filter, i64 channel, i64 tap) {
    const i64 end = (filter / filters * channels + channel + 1) * table.channel_stride;
    return counts[end - row + tap * table.width + filter % filters];
  });
  // Moving the sums out must be rare beside adding to them.
  if (table.passes.empty() ||
      (table.passes.size() > 1 && 8 * std::ssize(table.passes) > step.shape.fan_in())) {
    table.kernels = &isa.long_sums;
    table.sum_bytes = 4;
    table.passes = {{0, step.shape.group_channels()}};
  }
  return table;
}

Table shuffled_table(const Isa& isa, const StochasticConv& step) {
  const SortedCycles cycles(step.input_source, step.weight_source);
  const Ranks& ones = cycles.weight_ranks;
  const Convolution& shape = step.shape;
  const i64 width = round_up(shape.group_filters(), shuffled_filters), row = shape.taps() * width;
  Table table{cycles.input_ranks,      width, row, 0, false, &isa.shuffled, 2, {},
              shuffled_streams(cycles)};
  table.weights = shuffled_weights(step, ones, width);
  table.slice_filters = shuffled_filters;
  // The pixels of an image read a pass's weights from the cache.
  const i64 cached = std::max(pass_bytes / (2 * row), i64{8});
  table.passes = short_passes(
      step, shape.input_pixels() > 1 ? cached : shape.channels,
      [&](i64 filter, i64 channel, i64 tap) {
        return ones.with_sign(step.weights[filter * shape.fan_in() + channel * shape.taps() + tap]);
      });
  return table;
}

i64 gathered_width(const Isa& isa, const Convolution& shape) {
  return round_up(shape.group_filters(), std::max(isa.lanes, count_multiple));
}

Table gathered_table(const Isa& isa, const Convolution& shape, const Ranks& ranks,
                     const ScatterKernels& kernels) {
  const i64 width = gathered_width(isa, shape);
  return {ranks, width, shape.taps() * width, 0, false, &kernels, 4, {{0, shape.group_channels()}}};
}

Table table_by_level(const Isa& isa, const Convolution& shape, const Ranks& ranks,
                     const SharedCounts& shared) {
  Table table = gathered_table(isa, shape, ranks, isa.level_pairs);
  table.weights = shared.weight_columns<i16>(table.width);
  // A row has a spare column, since gathers read past an entry.
  const i64 row = table.level_stride = shared.columns() + 1;
  const Buffer buffer = allocate_host(2 * ranks.count() * row);
  i16* counts = elements<i16>(buffer);
  std::fill_n(counts, row, 0);
  for (const u32 number : ranks.numbers) {
    const i32 first = shared.input_ranks().below(number);
    const i32 end = shared.input_ranks().below(number + 1);
    const auto more = ones_by_column({&shared.first_ones()[first], static_cast<u64>(end - first)},
                                     shared.columns());
    std::transform(counts, counts + row, more.begin(), counts + row, std::plus());
    counts += row;
  }
  table.counts = Tensor<i16>::sharing({ranks.count(), row}, buffer.handle);
  return table;
}

Table spaced_table(const Isa& isa, const Convolution& shape, const SharedCounts& shared,
                   i32 spacing, bool wide) {
  const i64 width = round_up(shape.group_filters(), count_multiple), row = shape.taps() * width;
  const Tensor<i32> counts = shared.spaced_table(width, spacing);
  Table table{shared.input_ranks(),      width, counts.shape()[1] * row,      row, true,
              &isa.spaced[wide ? 1 : 0], 4,     {{0, shape.group_channels()}}};
  table.long_counts = counts;
  table.spacing = spacing;
  if (wide) {
    table.columns = shared.weight_columns<i32>(width);
  } else {
    table.weights = shared.weight_columns<i16>(width);
  }
  for (const u32 column : shared.first_ones())
    table.last_zeros.push_back((column - 1) * (wide ? 1 : 0x10001));
  return table;
}

Table cascade_table(const Isa& isa, const Convolution& shape, const SharedCounts& shared,
                    const Cascade& cascade) {
  Table table = gathered_table(isa, shape, shared.input_ranks(), isa.cascade);
  table.long_counts = cascade.table(shared);
  table.columns = shared.weight_columns<i32>(table.width);
  table.stages = cascade.stages;
  table.sorts_hits = table.channel_stride >= 512;
  return table;
}

}  // namespace

std::vector<TableOffer> table_offers(const Isa& isa, const StochasticConv& step) {
  if (!step.input_source.shared()) return {};
  const Convolution& shape = step.shape;
  const i64 length = step.input_source.length;
  // Inputs without a sign mostly come from a ReLU, which zeroes about half of them.
  const double density = step.signed_inputs ? 1 : 0.5;
  const double hits = density * static_cast<double>(shape.inputs());
  const auto counts = [&](i64 multiple) {
    return density * static_cast<double>(shape.output_pixels() * shape.channels) *
           static_cast<double>(shape.taps() * round_up(shape.group_filters(), multiple));
  };
  std::vector<TableOffer> offers;
  const auto offer = [&](std::string kind, double seconds, std::function<Table()> make) {
    offers.push_back({std::move(kind), seconds, [&shape, make = std::move(make)](double cost) {
                        return table_kernel(shape, make(), cost);
                      }});
  };
  const Ranks ranks = Ranks::of_numbers(step.input_source);
  const std::optional<Shape> by_weight = count_table_shape(step, ranks, count_multiple);
  if (by_weight && 2 * element_count(*by_weight) <= max_table_bytes) {
    const double each = 2 * element_count(*by_weight) > near_table_bytes ? 1e-10 : 4e-11;
    offer("by weight", 5e-9 * hits + each * counts(count_multiple),
          [&, ranks] { return table_by_weight(isa, step, ranks); });
  }
  if (!step.weight_source.shared()) return offers;

  if (const auto seconds = row_table_seconds(isa, shape, step.input_source, step.weight_source)) {
    offers.push_back({"by rows", *seconds, [&](double cost) {
                        return row_table_kernel(
                            isa, shape,
                            std::make_shared<SortedCycles>(step.input_source, step.weight_source),
                            {step.weights.data(), shape.fan_in(), shape.taps()}, cost);
                      }});
  }
  if (length <= ShuffledStream::max_length && shape.taps() * length <= max_short) {
    offer("shuffled", 1e-8 * hits + 6e-10 / isa.lanes * counts(shuffled_filters),
          [&] { return shuffled_table(isa, step); });
  }
  const auto shared = std::make_shared<const SharedCounts>(step);
  const i64 columns = shared->columns();
  // Gathers slow down as their table outgrows the caches.
  const auto gathers = [&](i64 bytes) {
    return isa.gather_seconds * counts(isa.lanes) * (1 + static_cast<double>(bytes) / (24 << 20));
  };
  const i64 pair_bytes = 2 * ranks.count() * (columns + 1);
  if (length <= max_short && pair_bytes <= max_table_bytes) {
    offer("by level", 2e-8 * hits + gathers(pair_bytes),
          [&, ranks, shared] { return table_by_level(isa, shape, ranks, *shared); });
  }
  const double bytes = unspaced_bytes(step, round_up(shape.group_filters(), count_multiple));
  const double spacing = std::max(std::ceil(bytes / max_table_bytes), least_spacing);
  for (const bool wide : {false, true}) {
    if (2 * spacing > static_cast<double>(length)) break;
    if (!wide && (columns - 1 > max_short || spacing > max_short)) continue;
    // The nearest row is a quarter of the spacing away, on average.
    const double comparing = spacing / 4 * (wide ? 3.2e-10 : 1.6e-10) / isa.lanes;
    const double reading = bytes / spacing > 8 * near_table_bytes ? 5e-10 : 2e-10;
    offer(wide ? "spaced, wide" : "spaced",
          (2e-8 + 1e-10 * spacing) * hits + (reading + comparing) * counts(count_multiple),
          [&, shared, spacing, wide] {
            return spaced_table(isa, shape, *shared, static_cast<i32>(spacing), wide);
          });
  }
  for (int depth = 2; 2 * depth <= max_cascade_stages && i64{1} << 2 * depth <= length; ++depth) {
    const Cascade cascade = Cascade::smallest(length, columns, depth);
    if (4 * cascade.entries > std::max(max_table_bytes, 256 * length)) continue;
    const double each_stage = 1.5 * gathers(std::min(2 * cascade.entries, max_table_bytes));
    offer(text("cascade of ", depth),
          2e-8 * hits + each_stage * static_cast<double>(cascade.stages.size()),
          [&, shared, cascade] { return cascade_table(isa, shape, *shared, cascade); });
  }
  return offers;
}

std::unique_ptr<Kernel> drive_by_table(const Isa& isa, const StochasticConv& step,
                                       double seconds_to_beat) {
  const std::vector<TableOffer> offers = table_offers(isa, step);
  const auto best = std::ranges::min_element(offers, {}, &TableOffer::sample_seconds);
  if (best == offers.end() || best->sample_seconds >= seconds_to_beat) return nullptr;
  return best->make(best->sample_seconds);
}

}  // namespace bitspike::detail::cpu
