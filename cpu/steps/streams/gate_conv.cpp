// The driver of `GateConv`. A few spans of a block's inputs are copied to a frame, multiplied by
// every panel, and replaced by the next. A complemented input becomes two rails there.

#include <bit>
#include <cstring>

#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/counter_adder.hpp"
#include "bitspike/cpu/steps/streams/cycle_results.hpp"
#include "bitspike/cpu/steps/streams/line_conv.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// What the frame holds for each rail of an input.
enum class Staging { spans, deposits, prefixes };

Staging usual_staging(const GateConv& step) {
  if (!step.conditional) return Staging::spans;
  return counts_exactly(step) ? Staging::prefixes : Staging::deposits;
}

/// For a sample.
double gate_seconds(const Isa& isa, const GateConv& step, Staging staging) {
  const Convolution& shape = step.shape;
  const auto steps = static_cast<double>(shape.fan_in() * step.rails());
  const auto terms = static_cast<double>(step.terms());
  const double carries =
      step.group_limit > 1 ? static_cast<double>(shape.fan_in() * step.group_limit) : 0;
  const double span = steps * (staging == Staging::deposits ? 1.5 : 0.25) + terms * 0.7 +
                      carries * 0.4 + (step.follows_cycles() ? 2 * span_cycles : 0) +
                      (step.per_cycle ? 2 * span_cycles * isa.lanes : 0) +
                      (step.sends ? sender_steps * span_cycles : 0) +
                      (step.tree.empty() ? 0 : 2 * steps);
  const auto spans = static_cast<double>(ceil_div(step.length, span_cycles));
  const i64 panels = shape.groups * ceil_div(shape.group_filters(), isa.lanes);
  return isa.step_seconds * (staging == Staging::prefixes ? 3 * steps : span * spans) *
         static_cast<double>(shape.output_pixels() * panels);
}

/// What one thread needs to run a tree.
class TreeWires {
 public:
  TreeWires(const std::vector<LevelCircuit>& tree, i64 lanes) {
    const i64 words = gate_rows * lanes;
    for (const LevelCircuit& level : tree) {
      u32* wires = elements<u32>(room_.emplace_back(allocate_host(4 * words * level.wires())));
      std::fill_n(std::fill_n(wires, words, 0), words, ~0U);
      levels_.push_back({level.inputs, level.input_bits, level.products, level.idle,
                         level.gates.data(), std::ssize(level.gates), level.outputs.data(),
                         static_cast<int>(level.outputs.size()), wires});
    }
  }

  const TreeCircuit* last_level() const { return levels_.empty() ? nullptr : &levels_.back(); }

 private:
  std::vector<Buffer> room_;
  std::vector<TreeCircuit> levels_;
};

class GateKernel final : public Kernel {
 public:
  GateKernel(const Isa& isa, const GateConv& step, WeightOrigin origin)
      : isa_(isa),
        step_(step),
        shape_(step.shape),
        weights_(isa, step, origin),
        words_(words_for(step.length)),
        offsets_(adder_offsets(step)),
        tree_(circuits_of(step.tree, step.group_limit)),
        senders_(step.sends) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const bool overlap = usual_staging(step_) == Staging::prefixes && rails_overlap(batch);
    const Staging staging = overlap ? Staging::deposits : usual_staging(step_);
    const i64 samples = batch.samples, pixels = samples * shape_.output_pixels();
    const i64 threads =
        threads_for(static_cast<double>(samples) * gate_seconds(isa_, step_, staging));

    // A block stays in the cache, unless it must be larger to pay for reading the weights.
    const i64 block_bytes = std::clamp<i64>(weights_.bytes(), 256 << 10, 1 << 20);
    const i64 words = std::max(samples * Frame::pixels(shape_) * pixel_words(staging),
                               pixels * weights_.group_panels() * isa_.lanes);
    const auto cached = static_cast<i64>(std::bit_ceil<u64>(ceil_div(4 * words, block_bytes)));
    const i64 most_parts = pixels / cached / (4 * gate_rows);
    const Blocks blocks(shape_, samples,
                        cached * slices_for(cached * shape_.groups, threads, most_parts));
    const i64 pieces = blocks.count() * shape_.groups;
    const i64 slices = slices_for(pieces, threads, weights_.group_panels());

    Buffer result = allocate_host(samples * step_.output_bytes());
    const auto run_task = [&](i64 index) {
      const i64 piece = index / slices, group = piece % shape_.groups;
      Range panels = part_of(weights_.group_panels(), slices, index % slices);
      panels.first += group * weights_.group_panels();
      multiply({batch, staging, blocks[piece / shape_.groups], group, panels}, result);
    };
    parallel_for(pieces * slices, run_task, static_cast<int>(threads));
    return result;
  }

  Cost cost() const override {
    return {.sample_seconds = gate_seconds(isa_, step_, usual_staging(step_)),
            .weight_bytes = weights_.bytes()};
  }

 private:
  struct Task {
    const Batch& batch;
    Staging staging;
    Block block;
    i64 group;
    Range panels;
  };

  static i64 entry_words(Staging staging) {
    if (staging == Staging::spans) return 1;
    return (staging == Staging::deposits ? sizeof(Deposit) : sizeof(Prefix)) / 4;
  }
  /// A pixel of the frame is (spans, channels, rails) entries.
  i64 staged_spans(Staging staging) const {
    return staging == Staging::spans ? std::min<i64>(weights_.spans(), 8) : 1;
  }
  i64 span_words(Staging staging) const {
    return entry_words(staging) * shape_.group_channels() * step_.rails();
  }
  i64 pixel_words(Staging staging) const { return staged_spans(staging) * span_words(staging); }

  bool rails_overlap(const Batch& batch) const {
    if (step_.input_rails() == 1) return false;
    u64 both = 0;
    const u64* first = operand<u64>(batch);
    for (i64 i = batch.samples * shape_.inputs(); i > 0 && both == 0; --i, first += 2 * words_) {
      for (i64 word = 0; word < words_; ++word) both |= first[word] & first[words_ + word];
    }
    return both != 0;
  }

  /// Copies some spans of a pixel's streams, each to the first word of its entry.
  void stage_spans(const u64* from, Staging staging, Range spans, u32* to) const {
    const i64 entry = entry_words(staging), stride = span_words(staging);
    const i64 streams = shape_.group_channels() * step_.input_rails(), apart = 2 * words_;
    const bool complemented = step_.inputs == GateConv::Inputs::complemented;
    const char* bytes = reinterpret_cast<const char*>(from) + 4 * spans.first;
    // A few streams at a time stay in the cache for all spans.
    constexpr i64 strip = 16;
    for (i64 first = 0; first < streams; first += strip) {
      const i64 end = std::min(first + strip, streams);
      for (i64 span = 0; span < spans.count; ++span) {
        const i64 cycles = std::min<i64>(step_.length - (spans.first + span) * span_cycles, 32);
        const u32 mask = ~0U >> (span_cycles - cycles);
        u32* out = to + span * stride;
        for (i64 stream = first; stream < end; ++stream) {
          u32 bits = 0;
          std::memcpy(&bits, bytes + 4 * (stream * apart + span), sizeof bits);
          out[(complemented ? 2 : 1) * stream * entry] = bits;
          if (complemented) out[(2 * stream + 1) * entry] = bits ^ mask;
        }
      }
    }
  }

  void stage_prefixes(const u64* from, Prefix* to) const {
    const auto prefix = [&](i64 ones) {
      const i64 span = std::max<i64>(ones - 1, 0) / span_cycles;
      return Prefix{static_cast<u32>(span * weights_.span_words()),
                    static_cast<u32>((u64{1} << (ones - span * span_cycles)) - 1)};
    };
    for (i64 i = shape_.group_channels() * step_.input_rails(); i > 0; --i, from += words_) {
      u32 ones = 0;
      isa_.gates.count_streams(from, 1, words_, &ones);
      *to++ = prefix(ones);
      if (step_.inputs == GateConv::Inputs::complemented) *to++ = prefix(step_.length - ones);
    }
  }

  void stage(const Task& task, Range spans, const Frame& frame) const {
    const i64 input_words = step_.input_rails() * words_;
    frame.fill([&](i64 sample, i64 pixel, i64 count, u32* to) {
      const u64* from = operand<u64>(task.batch) +
                        input_words * (sample * shape_.inputs() + pixel * shape_.channels +
                                       task.group * shape_.group_channels());
      for (; count > 0; --count) {
        if (task.staging == Staging::prefixes) {
          stage_prefixes(from, reinterpret_cast<Prefix*>(to));
        } else {
          stage_spans(from, task.staging, spans, to);
        }
        from += shape_.channels * input_words;
        to += pixel_words(task.staging);
      }
    });
    if (task.staging != Staging::deposits) return;
    weights_.plan({reinterpret_cast<Deposit*>(frame.data()), 4 * frame.words() / sizeof(Deposit)});
  }

  void multiply(const Task& task, const Buffer& result) const {
    const Staging staging = task.staging;
    const Frame frame(shape_, task.block, pixel_words(staging));
    if (staging == Staging::deposits) std::fill_n(frame.data(), frame.words(), 0);
    const std::vector<i64> by_rows = frame.steps({0, span_words(staging)}, entry_words(staging));
    std::vector<i64> steps(weights_.steps());
    for (i64 k = 0; k < weights_.steps(); ++k) steps[k] = by_rows[weights_.stream_of(k)];

    const i64 pixels = task.block.pixels(), first_pixel = task.block.first_pixel(shape_);
    std::vector<i32> offsets(step_.follows_cycles() ? pixels : 0);
    for (i64 i = 0; i < std::ssize(offsets); ++i) {
      offsets[i] = offsets_[(first_pixel + i) % shape_.output_pixels()];
    }
    // For each panel: the sums, and any accumulators and marks of saturation.
    const i64 plane = pixels * isa_.lanes, panel_state = 3 * plane;
    const Buffer state = allocate_host(4 * task.panels.count * panel_state);
    std::memset(elements<i32>(state), 0, state.bytes);
    const TreeWires tree(tree_, isa_.lanes);
    const bool takes_cycles = step_.per_cycle || step_.sends;
    // A counter-adder sends its own bits, so no sender needs that plane as well.
    for (i64 i = 0; step_.sends && !step_.counter_adder && i < task.panels.count; ++i)
      std::fill_n(elements<i32>(state) + i * panel_state + plane, plane, step_.sends->rule.first);
    const auto& adder = step_.counter_adder;

    GateTile tile{.image = frame.data(),
                  .image_stride = span_words(staging),
                  .rows = frame.outputs().data(),
                  .row_count = pixels,
                  .steps = steps.data(),
                  .step_count = weights_.steps(),
                  .term_steps = std::min(step_.group, shape_.fan_in()) * step_.rails(),
                  .product_steps = step_.rails(),
                  .group_terms = step_.group_limit,
                  .conditional = step_.conditional,
                  .pairs = step_.pairs,
                  .tree = tree.last_level()};
    const i64 spans = staging == Staging::prefixes ? 1 : weights_.spans();
    for (; tile.first_span < spans; tile.first_span += tile.spans) {
      Heartbeat::checkpoint();
      tile.spans = std::min(staged_spans(staging), spans - tile.first_span);
      stage(task, {tile.first_span, tile.spans}, frame);
      for (i64 panel = task.panels.first; panel < task.panels.end(); ++panel) {
        tile.panel = staging == Staging::deposits ? weights_.lines(panel) : weights_.panel(panel);
        tile.sums = elements<i32>(state) + (panel - task.panels.first) * panel_state;
        if (staging == Staging::prefixes) {
          isa_.gates.add_prefixes(tile, weights_.before(panel));
        } else if (step_.follows_cycles() || step_.conditional) {
          std::optional<CycleResults> results;
          if (takes_cycles) {
            results.emplace(isa_, step_, senders_, task.batch, Range{first_pixel, pixels},
                            weights_.filters_of(panel), tile.sums + plane, result);
          }
          isa_.gates.add_cycles(
              tile, {step_.length, adder ? adder->scale : 0, adder ? adder->bound : 0,
                     weights_.bias(panel), offsets.data(), tile.sums + plane, tile.sums + 2 * plane,
                     results ? CycleResults::take : nullptr, results ? &*results : nullptr});
        } else {
          isa_.gates.add_terms(tile);
        }
      }
    }
    for (i64 i = 0; i < task.panels.count; ++i) {
      finish(task, weights_.filters_of(task.panels.first + i),
             elements<i32>(state) + i * panel_state,
             takes_cycles ? nullptr : elements<i32>(result) + first_pixel * shape_.filters);
    }
  }

  void finish(const Task& task, Range filters, const i32* sums, i32* out) const {
    const i64 pixels = task.block.pixels();
    if (out != nullptr) {
      static constexpr u32 no_bases[16] = {};
      isa_.bits[0].store(reinterpret_cast<const u32*>(sums), pixels, no_bases, filters.count,
                         reinterpret_cast<u32*>(out + filters.first), shape_.filters);
    }
    if (!step_.counter_adder || !step_.counter_adder->tally) return;
    i64 saturated = 0;
    for (i64 pixel = 0; pixel < pixels; ++pixel) {
      const i32* marks = sums + (2 * pixels + pixel) * isa_.lanes;
      saturated += std::count(marks, marks + filters.count, 1);
    }
    add_to_tally(task.batch, *step_.counter_adder->tally, saturated);
  }

  const Isa& isa_;
  GateConv step_;
  Convolution shape_;
  GateWeights weights_;
  i64 words_;
  std::vector<i32> offsets_;
  std::vector<LevelCircuit> tree_;
  std::optional<SenderBank> senders_;
};

/// Without a counter-adder that only divides.
GateConv counted_part(GateConv step) {
  if (only_divides(step)) step.counter_adder.reset();
  return step;
}

/// The conditional multiplier holds its weights in more than one form.
i64 panel_bytes(const GateConv& step) { return stream_bytes(step) * (step.conditional ? 2 : 1); }

/// What lines cost, if they are faster and their padding does not take too much room.
std::optional<Cost> better_lines(const Isa& isa, const GateConv& step, bool generated) {
  const std::optional<Cost> lines = line_cost(isa, step, generated);
  if (!lines || lines->weight_bytes > 2 * panel_bytes(step)) return {};
  if (lines->sample_seconds >= gate_seconds(isa, step, usual_staging(step))) return {};
  return lines;
}

}  // namespace

i64 kept_bytes(const Isa& isa, const GateConv& step) {
  if (const auto lines = better_lines(isa, counted_part(step), true)) return lines->weight_bytes;
  return panel_bytes(step);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const GateConv& step) { return drive(isa, step, {}); }

std::unique_ptr<Kernel> drive(const Isa& isa, const GateConv& step, WeightOrigin origin) {
  const GateConv counted = counted_part(step);
  std::unique_ptr<Kernel> kernel = better_lines(isa, counted, origin.maker != nullptr)
                                       ? drive_by_lines(isa, counted, origin)
                                       : std::make_unique<GateKernel>(isa, counted, origin);
  return only_divides(step) ? divide_counts(step, std::move(kernel)) : std::move(kernel);
}

}  // namespace bitspike::detail::cpu
