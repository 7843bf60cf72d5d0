#include "bitspike/cpu/steps/streams/line_conv.hpp"

#include <bit>
#include <cstring>
#include <limits>

#include "bitspike/cpu/steps/streams/counter_adder.hpp"
#include "bitspike/cpu/steps/streams/line_table.hpp"
#include "bitspike/cpu/steps/streams/reached_pixels.hpp"
#include "bitspike/cpu/steps/streams/senders.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Where each cycle is counted, a list takes so many streams. Their lines of some neighbouring
/// cycles stay in the second-level cache.
constexpr i64 listed_streams = 128;
/// Otherwise it takes so many words of an input pixel, and all their lines stay there.
constexpr i64 listed_words = 64;
/// So many lists share the lines that one of them brings into the cache.
constexpr i64 usual_lists = 1024;

Buffer cleared_words(i64 words) {
  Buffer buffer = allocate_host(4 * words);
  std::memset(elements<u32>(buffer), 0, buffer.bytes);
  return buffer;
}

Cost cost_of_lines(const Isa& isa, const GateConv& step, const LineLayout& layout) {
  const Convolution& shape = step.shape;
  const i64 streams = i64{shape.group_channels()} * step.input_rails();
  // Without a counter-adder only ones have lines, and half of the cycles are taken to have one.
  const i64 lines = layout.paired() ? step.length * round_up(streams, list_multiple)
                                    : step.length * shape.group_channels() / 2;
  const i64 additions =
      layout.paired() ? step.length * ceil_div(streams, listed_streams) : 2 * ceil_div(lines, 256);
  i64 visits = 0;
  for (i64 strip = 0; strip < layout.strips(); ++strip) visits += layout.visits(strip);
  const i64 listed = std::min(shape.input_pixels(), visits) * streams;
  const i64 scanned = layout.paired() ? shape.output_pixels() * layout.units() : 0;
  const auto real = [](i64 count) { return static_cast<double>(count); };
  const double steps = real(visits) * (0.7 * real(lines) + 25 * real(additions + 1)) +
                       real(step.length) * (real(listed) / 8 + 5 * real(scanned));
  // Each chunk waits for the memory once for each line.
  return {.sample_seconds = isa.step_seconds * steps * shape.groups,
          .weight_bytes = layout.bytes(),
          .chunk_seconds = 1e-9 * real(layout.bytes())};
}

class LineKernel final : public Kernel {
 public:
  LineKernel(const Isa& isa, const GateConv& step, WeightOrigin origin)
      : isa_(isa),
        step_(step),
        shape_(step.shape),
        layout_(isa, step),
        cost_(cost_of_lines(isa, step, layout_)),
        table_(make_line_table(isa, step, origin, layout_)),
        words_(words_for(step.length)),
        streams_(i64{shape_.group_channels()} * step.input_rails()),
        offsets_(adder_offsets(step)),
        bias_(bias_counts()) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    constexpr i64 most_filters = 1024;
    const i64 samples = batch.samples, bands = layout_.bands();
    const i64 threads = threads_for(static_cast<double>(samples) * cost_.sample_seconds);
    // Neighbouring blocks both count the rows between them, so a block has several.
    const i64 fitting = std::clamp<i64>(i64{8} * shape_.columns.size, usual_lists, 4 * usual_lists);
    const i64 cached =
        ceil_div(samples * std::max(shape_.input_pixels(), shape_.output_pixels()), fitting);
    const i64 least_slices = std::min(ceil_div(shape_.group_filters(), most_filters), bands);
    const i64 slices = least_slices * slices_for(cached * shape_.groups * least_slices, threads,
                                                 bands / least_slices);
    const Blocks blocks(shape_, samples,
                        cached * slices_for(cached * shape_.groups * slices, threads, threads));

    Buffer result = allocate_host(samples * step_.output_bytes());
    const auto run_task = [&](i64 index) {
      const Task task(*this, batch, blocks[index / slices / shape_.groups],
                      index / slices % shape_.groups, part_of(bands, slices, index % slices));
      if (step_.counter_adder) return count_each_cycle(task, *step_.counter_adder, result);
      count_ones(task, result);
    };
    parallel_for(blocks.count() * shape_.groups * slices, run_task, static_cast<int>(threads));
    return result;
  }

  Cost cost() const override { return cost_; }

 private:
  struct Strip {
    const u32* lines;
    std::vector<LineTarget> targets;
    std::vector<i32> visited;
  };

  struct Task {
    Task(const LineKernel& kernel, const Batch& of, const Block& own, i64 own_group, Range bands)
        : batch(of),
          block(own),
          group(own_group),
          units(kernel.layout_.units_of(bands)),
          words(units.count * kernel.isa_.lanes),
          inputs(kernel.shape_, block, words) {
      const LineLayout& layout = kernel.layout_;
      const Range range = layout.strips_of(bands);
      for (i64 strip = range.first; strip < range.end(); ++strip) {
        std::vector<LineTarget> targets = layout.targets(strip);
        for (LineTarget& to : targets)
          to.offset -= static_cast<i32>(units.first * kernel.isa_.lanes);
        strips.push_back({elements<u32>(kernel.table_) +
                              (group * layout.strips() + strip) * layout.strip_bytes() / 4,
                          targets, inputs.meeting(targets)});
      }
    }

    const Batch& batch;
    Block block;
    i64 group;
    Range units;
    i64 words;  ///< of an output pixel's sums
    ReachedPixels inputs;
    std::vector<Strip> strips;
  };

  /// (groups, cycles, units, lanes), in the form of a cycle's counts. Without a bias, one cycle.
  std::vector<u32> bias_counts() const {
    if (!step_.counter_adder) return {};
    const Tensor<u64>& bias = step_.counter_adder->bias;
    const i64 lanes = isa_.lanes, each = layout_.units() * lanes;
    std::vector<u32> counts(bias.size() > 0 ? shape_.groups * step_.length * each : each);
    for (i64 filter = 0; filter < bias.size() / words_; ++filter) {
      const i64 group = filter / shape_.group_filters(), own = filter % shape_.group_filters();
      u32* to = &counts[group * step_.length * each + own / (2 * lanes) * lanes + own % lanes];
      const i64 shift = own / lanes % 2 * 16;
      for (i64 cycle = 0; cycle < step_.length; ++cycle, to += each) {
        *to |= (bias[filter * words_ + cycle / 64] >> cycle % 64 & 1) << shift;
      }
    }
    return counts;
  }

  const u64* streams_of(const Task& task, i64 pixel) const {
    return operand<u64>(task.batch) +
           (task.inputs.pixels[pixel] * shape_.groups + task.group) * streams_ * words_;
  }

  void count(const Task& task, const Strip& strip, const u32* lists, const std::vector<i64>& starts,
             u32* sums) const {
    isa_.lines.count[layout_.paired() ? 1 : 0](
        {strip.lines, lists, starts.data(), strip.visited.data(), std::ssize(strip.visited),
         task.inputs.places.data(), task.inputs.taps, strip.targets.data(),
         std::ssize(strip.targets), sums});
  }

  Range filters_of(const Task& task) const {
    const i64 first = task.units.first * layout_.unit_filters();
    return {task.group * shape_.group_filters() + first,
            std::min(task.units.count * layout_.unit_filters(), shape_.group_filters() - first)};
  }

  void write(const Task& task, const i32* sums, i64 stride, const Buffer& result) const {
    const Range filters = filters_of(task);
    i32* out = elements<i32>(result) + task.block.first_pixel(shape_) * shape_.filters;
    for (i64 pixel = 0; pixel < task.block.pixels(); ++pixel) {
      std::copy_n(sums + pixel * stride, filters.count,
                  out + pixel * shape_.filters + filters.first);
    }
  }

  /// Stores a span of the adders' bits, and clears them.
  void send(const Task& task, u32* state, i64 span, const Buffer& result) const {
    const Range filters = filters_of(task);
    for (i64 pixel = 0; pixel < task.block.pixels(); ++pixel, state += 6 * task.words) {
      const i64 first = (task.block.first_pixel(shape_) + pixel) * shape_.filters + filters.first;
      put_spans(state, filters.count, span, step_.length, elements<u64>(result) + first * words_);
      std::fill_n(state, 2 * task.words, 0);
    }
  }

  void count_ones(const Task& task, const Buffer& result) const {
    const i64 pixels = std::ssize(task.inputs.pixels);
    constexpr i64 most_entries = 8 << 20;
    const i64 fitting = std::clamp<i64>(most_entries / (64 * pixels + 1), 1, listed_words);
    const i64 most_words = std::min(words_, fitting);
    const i64 most_streams = std::min(fitting / most_words, streams_);
    const Buffer sums = cleared_words((task.block.pixels() + 1) * task.words);
    // Only what the ones fill of it is ever touched.
    const Buffer lists =
        allocate_host(4 * (pixels * 64 * most_streams * most_words + list_multiple));
    std::vector<i64> starts(pixels + 1);
    for (i64 stream = 0; stream < streams_; stream += most_streams) {
      for (i64 word = 0; word < words_; word += most_words) {
        Heartbeat::checkpoint();
        const i64 first_line = layout_.first_line(stream) + 64 * word * layout_.line_bytes();
        for (i64 pixel = 0; pixel < pixels; ++pixel) {
          u32* end = isa_.lines.list_ones(
              {streams_of(task, pixel) + stream * words_ + word,
               std::min(most_streams, streams_ - stream), std::min(most_words, words_ - word),
               words_, static_cast<u32>(first_line), static_cast<u32>(layout_.stream_bytes())},
              elements<u32>(lists) + starts[pixel]);
          std::fill_n(end, list_multiple, 0);
          starts[pixel + 1] = round_up(end - elements<u32>(lists), list_multiple);
        }
        for (const Strip& strip : task.strips) {
          count(task, strip, elements<u32>(lists), starts, elements<u32>(sums));
        }
      }
    }
    write(task, elements<i32>(sums), task.words, result);
  }

  /// (3, pixels, streams): room for a span, and the cursors of zeros and of ones at the start.
  Buffer first_cursors(i64 pixels) const {
    const bool complemented = step_.inputs == GateConv::Inputs::complemented;
    Buffer all = allocate_host(12 * pixels * streams_);
    u32 *of_zeros = elements<u32>(all) + pixels * streams_, *of_ones = of_zeros + pixels * streams_;
    for (i64 pixel = 0; pixel < pixels; ++pixel) {
      for (i64 stream = 0; stream < streams_; ++stream) {
        *of_zeros++ = complemented ? layout_.first_line(2 * stream + 1) : 0;
        *of_ones++ = layout_.first_line(complemented ? 2 * stream : stream);
      }
    }
    return all;
  }

  void stage_span(const Task& task, i64 span, u32* to) const {
    for (i64 pixel = 0; pixel < std::ssize(task.inputs.pixels); ++pixel) {
      const u64* from = streams_of(task, pixel) + span / 2;
      for (i64 i = 0; i < streams_; ++i) *to++ = from[i * words_] >> span % 2 * span_cycles;
    }
  }

  void count_each_cycle(const Task& task, const GateConv::CounterAdder& adder,
                        const Buffer& result) const {
    const i64 pixels = std::ssize(task.inputs.pixels), outputs = task.block.pixels();
    const auto at_once = static_cast<i64>(std::bit_floor<u64>(
        std::clamp<i64>(usual_lists / std::max(pixels, outputs), scanned_cycles, span_cycles)));
    const i64 slabs = ceil_div(streams_, listed_streams);
    const i64 most_streams = round_up(ceil_div(streams_, slabs), list_multiple);
    const i64 cycle_words = (outputs + 1) * task.words, plane = pixels * streams_;
    const Buffer counts = cleared_words(at_once * cycle_words);
    const Buffer state = cleared_words(6 * outputs * task.words);
    const Buffer lists = allocate_host(4 * at_once * pixels * most_streams);
    const Buffer cursors = first_cursors(pixels);
    std::vector<i64> starts(pixels + 1);
    std::vector<i32> offsets(outputs);
    for (i64 i = 0; i < outputs; ++i) {
      offsets[i] = offsets_[(task.block.first_pixel(shape_) + i) % shape_.output_pixels()];
    }
    // A conditional multiplier's weight waits for its input's next one.
    const auto next = static_cast<u32>(layout_.cycle_bytes());
    const u32 idle = step_.conditional ? 0 : next;
    const u32 of_zeros = step_.inputs == GateConv::Inputs::complemented ? 1 : 0;
    const i64 bias_stride = adder.bias.size() > 0 ? layout_.units() * isa_.lanes : 0;
    const u32* bias =
        &bias_[task.group * step_.length * bias_stride + task.units.first * isa_.lanes];

    for (i64 first = 0; first < step_.length; first += at_once) {
      const i64 cycles = std::min(at_once, step_.length - first);
      if (first % span_cycles == 0) stage_span(task, first / span_cycles, elements<u32>(cursors));
      for (i64 stream = 0; stream < streams_; stream += most_streams) {
        Heartbeat::checkpoint();
        const i64 some = std::min(most_streams, streams_ - stream);
        u32* spans = elements<u32>(cursors) + stream;
        isa_.lines.list_cycles({spans,
                                {spans + plane, spans + 2 * plane},
                                {{of_zeros * next, of_zeros * idle}, {idle, next}},
                                pixels,
                                some,
                                streams_,
                                first % span_cycles,
                                cycles,
                                elements<u32>(lists)});
        for (i64 i = 0; i <= pixels; ++i) starts[i] = i * round_up(some, list_multiple);
        for (const Strip& strip : task.strips) {
          for (i64 cycle = 0; cycle < cycles; ++cycle) {
            count(task, strip, elements<u32>(lists) + cycle * starts.back(), starts,
                  elements<u32>(counts) + cycle * cycle_words);
          }
        }
      }
      isa_.lines.scan({elements<u32>(counts), bias + first * bias_stride, cycles, outputs,
                       task.words, bias_stride, offsets.data(), adder.scale, adder.bound,
                       elements<i32>(state), step_.sends ? 1 : 0, first % span_cycles});
      const bool ends_span = (first + cycles) % span_cycles == 0 || first + cycles == step_.length;
      if (step_.sends && ends_span) send(task, elements<u32>(state), first / span_cycles, result);
    }

    if (!step_.sends) write(task, elements<i32>(state), 6 * task.words, result);
    if (!adder.tally) return;
    i64 saturated = 0;
    for (i64 pixel = 0; pixel < outputs; ++pixel) {
      const i32* marks = elements<i32>(state) + (6 * pixel + 4) * task.words;
      saturated += std::count(marks, marks + filters_of(task).count, 1);
    }
    add_to_tally(task.batch, *adder.tally, saturated);
  }

  const Isa& isa_;
  GateConv step_;
  Convolution shape_;
  LineLayout layout_;
  Cost cost_;
  Buffer table_;
  i64 words_, streams_;  ///< of a stream, and the streams of a group in an input pixel
  std::vector<i32> offsets_;
  std::vector<u32> bias_;
};

}  // namespace

std::optional<Cost> line_cost(const Isa& isa, const GateConv& step, bool generated) {
  constexpr int most_taps = 256;
  if (step.group > 1 || step.pairs || step.per_cycle || step.shape.taps() > most_taps) return {};
  if (step.sends && !step.counter_adder) return {};
  // A product is the OR of its rails', which is their sum only if they cannot both be one.
  if (step.inputs == GateConv::Inputs::two_rails && !generated) return {};
  if (step.counter_adder ? step.shape.fan_in() >= 0xFFFF
                         : step.conditional || step.inputs == GateConv::Inputs::complemented) {
    return {};
  }
  const LineLayout layout(isa, step);
  if (layout.strip_bytes() > std::numeric_limits<u32>::max()) return {};
  return cost_of_lines(isa, step, layout);
}

std::unique_ptr<Kernel> drive_by_lines(const Isa& isa, const GateConv& step, WeightOrigin origin) {
  return std::make_unique<LineKernel>(isa, step, origin);
}

}  // namespace bitspike::detail::cpu
