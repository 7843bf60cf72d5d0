// One cycle of a stochastic convolution. Each input that is not zero adds that cycle of its weights
// to the outputs that it reaches.

#include <cstring>
#include <mutex>
#include <optional>

#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/steps/streams/scatter_layout.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

// The weights of a `CycleConv`, from which its kernels take one cycle at a time.

constexpr i64 piece_inputs = 64, plane_cycles = 16;

i64 width_for(i64 filters) {
  constexpr i64 widest = 128, vector = 32;
  if (filters <= 2 * vector) return round_up(filters, count_multiple);
  return round_up(ceil_div(filters, ceil_div(filters, widest)), vector);
}

/// Whole streams if they fit. If not, a word is gone before its turn comes again, so a few do.
i64 words_to_keep(i64 words, i64 word_bytes) {
  constexpr i64 most_bytes = 1 << 30, most_words = 1024;
  if (words <= std::min(most_bytes / word_bytes, most_words)) return words;
  return std::clamp<i64>(most_bytes / word_bytes, 1, 8);
}

/// A panel is some filters of one group, as (group channels, taps, width). Levels that fit 16 bits
/// are compared with a shared generator as they are added. Otherwise a panel holds only signs, and
/// its streams are encoded a word at a time, when first needed.
class CycleWeights {
 public:
  /// Keeps alive the streams that a thread is reading.
  struct Held {
    i64 panel = -1, word = -1;
    Buffer planes = {};
  };

  CycleWeights(const Isa& isa, const CycleConv& step)
      : shape_(step.shape),
        weights_(step.weights),
        source_(step.weight_source),
        width_(width_for(shape_.group_filters())),
        group_panels_(ceil_div(shape_.group_filters(), width_)),
        levels_(allocate_host(2 * panels() * panel_size())) {
    if (!source_.shared() || source_.top() > max_short) {
      encoder_.emplace(isa, source_);
      kept_words_ = words_to_keep(source_.words(), 8 * panels() * panel_size());
      slots_ = std::vector<Slot>(panels() * kept_words_);
    }
    const i32 top = encoded() ? 1 : source_.top();
    parallel_ranges(panels(), 1e-9 * static_cast<double>(panel_size()), [&](Range some) {
      for (i64 panel = some.first; panel < some.end(); ++panel) {
        i16* to = elements<i16>(levels_) + panel * panel_size();
        std::fill_n(to, panel_size(), 0);
        by_pieces(panel, [&](i64 first, i64 count, const i64* places) {
          for (i64 i = 0; i < count; ++i) to[places[i]] = clip_level(weights_[first + i], top);
        });
      }
    });
  }

  i64 width() const { return width_; }
  i64 group_panels() const { return group_panels_; }
  i64 panels() const { return shape_.groups * group_panels_; }
  Range filters_of(i64 panel) const {
    return panel_filters(panel, group_panels_, width_, shape_.group_filters());
  }
  bool encoded() const { return encoder_.has_value(); }
  i64 bytes() const { return levels_.bytes; }

  const i16* levels(i64 panel) const { return elements<i16>(levels_) + panel * panel_size(); }

  /// Of the step that is so many after rest.
  Cycle cycle(i64 panel, i64 time, Held& held) const {
    const i64 cycle = time % source_.length, word = cycle / 64;
    if (!encoded()) return {static_cast<i16>(source_.sequence[cycle]), nullptr, 0};
    if (held.panel != panel || held.word != word) {
      Slot& slot = slots_[panel * kept_words_ + word % kept_words_];
      const std::lock_guard lock(slot.mutex);
      if (slot.word != word) slot.planes = encode(panel, word);
      slot.word = word;
      held = {panel, word, slot.planes};
    }
    return {0, elements<u16>(held.planes) + cycle % 64 / plane_cycles * panel_size(),
            static_cast<u16>(1 << cycle % plane_cycles)};
  }

 private:
  struct Slot {
    std::mutex mutex;
    i64 word = -1;
    Buffer planes;
  };

  i64 panel_size() const { return shape_.fan_in() * width_; }

  /// Calls `visit(first weight, count, places)` for runs of weights, with their places in the
  /// panel.
  template <class Visit>
  void by_pieces(i64 panel, const Visit& visit) const {
    const Range filters = filters_of(panel);
    i64 places[piece_inputs];
    for (i64 first = 0; first < shape_.fan_in(); first += piece_inputs) {
      const i64 count = std::min(piece_inputs, shape_.fan_in() - first);
      for (i64 filter = 0; filter < filters.count; ++filter) {
        for (i64 i = 0; i < count; ++i) places[i] = (first + i) * width_ + filter;
        visit((filters.first + filter) * shape_.fan_in() + first, count, places);
      }
    }
  }

  Buffer encode(i64 panel, i64 word) const {
    const i64 size = panel_size();
    Buffer planes = allocate_host(8 * size);
    std::memset(planes.handle.get(), 0, planes.bytes);
    by_pieces(panel, [&](i64 first, i64 count, const i64* places) {
      u32 magnitudes[piece_inputs], numbers[piece_inputs];
      u64 words[piece_inputs];
      for (i64 i = 0; i < count; ++i) {
        magnitudes[i] = std::abs(weights_[first + i]);
        numbers[i] = first + i;
      }
      encoder_->encode(magnitudes, numbers, count, {}, {word, 1}, words);
      for (i64 plane = 0; plane < 64 / plane_cycles; ++plane) {
        u16* to = elements<u16>(planes) + plane * size;
        for (i64 i = 0; i < count; ++i) to[places[i]] = words[i] >> (plane * plane_cycles);
      }
    });
    return planes;
  }

  Convolution shape_;
  Tensor<i32> weights_;
  Source source_;
  i64 width_, group_panels_;
  Buffer levels_;
  std::optional<Encoder> encoder_;
  i64 kept_words_ = 0;
  mutable std::vector<Slot> slots_;  ///< (panels, kept words)
};

class CycleKernel final : public Kernel {
 public:
  CycleKernel(const Isa& isa, const CycleConv& step)
      : isa_(isa),
        shape_(step.shape),
        weights_(isa, step),
        layout_(shape_, weights_.width(), 2),
        dense_(step.is_dense()),
        safe_hits_(shape_.fan_in() * step.top <= max_short ? shape_.inputs()
                                                           : max_short / step.top) {
    for (i64 band = 0; band < layout_.bands(); ++band) {
      const Range rows = part_of(shape_.rows.outputs, layout_.bands(), band);
      bands_.push_back({rows, layout_.input_rows(rows), layout_.list_rows(rows)});
    }
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    constexpr i64 block_inputs = 1 << 19;
    Buffer result = allocate_host(4 * batch.samples * shape_.outputs());
    const i64 threads = threads_for(static_cast<double>(batch.samples) * cost().sample_seconds);
    const i64 bands = std::ssize(bands_);
    const i64 most_rows = std::max<i64>(block_inputs / shape_.inputs(), 1);
    const i64 blocks =
        std::min(round_up(ceil_div(batch.samples, most_rows), threads), batch.samples);
    const i64 slices = slices_for(blocks * bands, threads, weights_.panels());
    parallel_for(
        blocks * bands * slices,
        [&](i64 task) {
          sum_block(batch, part_of(batch.samples, blocks, task / slices / bands),
                    bands_[task / slices % bands],
                    part_of(weights_.panels(), slices, task % slices), elements<i32>(result));
        },
        static_cast<int>(threads));
    return result;
  }

  /// If a tenth of the inputs are not zero.
  Cost cost() const override {
    const i64 terms =
        shape_.output_pixels() * weights_.panels() * weights_.width() * shape_.fan_in();
    const i64 hits = shape_.inputs() * weights_.group_panels();
    return {.sample_seconds = 6e-12 * static_cast<double>(terms) +
                              4e-10 * static_cast<double>(hits) +
                              element_seconds * static_cast<double>(shape_.outputs()),
            .weight_bytes = weights_.bytes()};
  }

 private:
  /// Some rows of the output image.
  struct Band {
    Range outputs, inputs;
    ReachList reaches;
  };

  /// The same step of all sequences comes first, since those read the same cycles.
  static i64 row_at(const Batch& batch, i64 place) {
    const i64 sequences = batch.sequences();
    return place % sequences * batch.steps + place / sequences;
  }

  /// Writes the hits of each group in turn, and where each group's end.
  void list_hits(const i32* levels, i64 count, u64* marks, Hit* hits, i64* ends) const {
    isa_.spikes.pack(levels, Number::level, count, marks);
    const u32 channels = shape_.channels, columns = shape_.columns.size;
    const i64 first = ends[-1];
    Hit* end = hits + first;
    for_each_mark(marks, words_for(count), [&](u32 at) {
      if (dense_) {
        *end++ = {levels[at], static_cast<i32>(at), 0, 0};
        return;
      }
      const u32 pixel = at / channels;
      *end++ = {levels[at], static_cast<i32>(at % channels), static_cast<i32>(pixel / columns),
                static_cast<i32>(pixel % columns)};
    });
    std::fill_n(ends, shape_.groups, end - hits);
    if (shape_.groups == 1) return;
    std::ranges::sort(hits + first, end, {}, &Hit::channel);
    Hit* hit = hits + first;
    for (i32 group = 0, each = shape_.group_channels(); group < shape_.groups; ++group) {
      for (; hit != end && hit->channel < (group + 1) * each; ++hit) hit->channel -= group * each;
      ends[group] = hit - hits;
    }
  }

  void sum_block(const Batch& batch, Range places, const Band& band, Range panels,
                 i32* result) const {
    const i64 line = i64{shape_.columns.size} * shape_.channels, inputs = band.inputs.count * line;
    // The hits of many rows are kept only if a panel's weights would otherwise leave the cache.
    const i64 together = weights_.group_panels() > 1 ? places.count : 1;
    const Buffer hits = allocate_host(together * inputs * i64{sizeof(Hit)});
    const Buffer marks = allocate_host(8 * words_for(inputs));
    const Buffer sums = allocate_host(band.outputs.count * layout_.line_bytes());
    std::vector<i64> starts(together * shape_.groups + 1);
    CycleWeights::Held held;
    // Threads begin at panels far apart, so that they do not wait for one another's streams.
    const u32 scattered = static_cast<u32>(batch.first_sample + places.first) * BS_PHILOX_WEYL_0;
    const i64 first_turn = scattered * panels.count >> 32;
    for (i64 first = places.first; first < places.end(); first += together) {
      for (i64 i = 0; i < together; ++i) {
        const i32* levels = operand<i32>(batch) + row_at(batch, first + i) * shape_.inputs();
        list_hits(levels + band.inputs.first * line, inputs, elements<u64>(marks),
                  elements<Hit>(hits), &starts[i * shape_.groups + 1]);
      }
      for (i64 turn = 0; turn < panels.count; ++turn) {
        const i64 panel = panels.first + (turn + first_turn) % panels.count;
        const Range filters = weights_.filters_of(panel);
        const i64* start = &starts[panel / weights_.group_panels()];
        for (i64 i = 0; i < together; ++i, start += shape_.groups) {
          const i64 row = row_at(batch, first + i);
          const i64 pixel =
              row * shape_.output_pixels() + band.outputs.first * shape_.columns.outputs;
          sum_hits(elements<Hit>(hits) + start[0], start[1] - start[0], band,
                   weights_.levels(panel), weights_.cycle(panel, batch.step_of(row), held), sums,
                   filters.count, result + pixel * shape_.filters + filters.first);
        }
      }
    }
  }

  /// How many of these hits sums of 16 bits can take. A hit adds to each sum once at most.
  i64 fitting(const Hit* hits, i64 count) const {
    if (count <= safe_hits_) return count;
    i64 taken = 0;
    for (i64 room = max_short; taken < count && (room -= std::abs(hits[taken].level)) >= 0;)
      ++taken;
    return taken;
  }

  void sum_hits(const Hit* hits, i64 count, const Band& band, const i16* weights,
                const Cycle& cycle, const Buffer& sums, i64 filters, i32* out) const {
    for (i64 done = 0; done == 0 || done < count;) {
      const i64 taken = fitting(hits + done, count - done);
      std::memset(sums.handle.get(), 0, sums.bytes);
      isa_.scatter_cycle[weights_.encoded()]({.hits = hits + done,
                                              .hit_count = taken,
                                              .rows = band.reaches.view(),
                                              .columns = layout_.columns(),
                                              .run = layout_.run(weights_.width()),
                                              .counts = nullptr,
                                              .channel_stride = shape_.taps() * weights_.width(),
                                              .level_stride = 0,
                                              .weights = weights,
                                              .sums = sums.handle.get()},
                                             cycle, dense_);
      layout_.collect(isa_.short_sums, sums.handle.get(), band.outputs.count, filters, out,
                      done > 0);
      done += std::max<i64>(taken, 1);
    }
  }

  const Isa& isa_;
  Convolution shape_;
  CycleWeights weights_;
  ScatterLayout layout_;
  bool dense_;
  i64 safe_hits_;  ///< that sums of 16 bits can take, whatever their levels
  std::vector<Band> bands_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const CycleConv& step) {
  return std::make_unique<CycleKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
