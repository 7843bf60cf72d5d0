// A streaming layer, 32 cycles at a time. The words under a window are turned, so that each holds
// 32 terms of one cycle. With x those of one rail, w that cycle of the weights and s their signs,
//
//   sum x w (1 - 2 s) = |(x AND w) XOR s| - |s|.
//
// A *place* is an output pixel of one sequence.

#include <cstring>

#include "bitspike/cpu/steps/spikes/level_product.hpp"
#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

class StreamKernel final : public Kernel {
 public:
  StreamKernel(const Isa& isa, const StreamConv& step)
      : kernels_(isa.spikes.rails),
        shape_(step.synapses.shape),
        adders_(step.adders),
        in_(step.input_rails()),
        out_(step.made_rails().value_or(Rails{})),
        length_(step.synapses.weight_source.length),
        words_(ceil_div(shape_.fan_in(), 32)),
        vectors_(kernels_.prefers_two_vectors && shape_.filters > isa.lanes ? 2 : 1),
        width_(i64{vectors_} * isa.lanes),
        panels_(ceil_div(shape_.filters, width_)),
        place_seconds_(isa.step_seconds / 2 *
                       static_cast<double>(panels_ * vectors_ * (in_.count * words_ + 8))),
        table_(allocate_host(4 * panels_ * length_ * words_ * width_)),
        signs_(allocate_host(4 * panels_ * words_ * width_)),
        negatives_(panels_ * width_),
        factors_(panels_ * width_, 1),
        offsets_(panels_ * width_),
        in_doubles_(panels_) {
    const Encoder encoder(isa, step.synapses.weight_source);
    parallel_ranges(panels_ * words_, 2e-9 * static_cast<double>(length_ * width_),
                    [&](Range some) {
                      for (i64 at = some.first; at < some.end(); ++at) {
                        tabulate(encoder, step.synapses.weights, at / words_, at % words_);
                      }
                    });
    for (i64 at = 0; at < signs_.bytes / 4; ++at) {
      negatives_[at / words_ / width_ * width_ + at % width_] +=
          std::popcount(elements<u32>(signs_)[at]);
    }
    for (i64 panel = 0; adders_ && panel < panels_; ++panel) set_products(panel);
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    constexpr i64 cached_bytes = 256 << 10;
    const i64 places = batch.sequences() * shape_.output_pixels();
    const Made made{allocate_host(adders_ ? out_.bytes(batch.sequences(), batch.steps)
                                          : 4 * batch.samples * shape_.outputs()),
                    adders_ ? allocate_host(batch.state->bytes) : Buffer{}};
    if (adders_) std::memcpy(made.held.handle.get(), batch.state->handle.get(), made.held.bytes);
    const i64 threads = threads_for(static_cast<double>(batch.samples) * cost().sample_seconds);
    const i64 tiles = ceil_div(places, tile_places);
    const i64 cached_tiles = std::max<i64>(cached_bytes / 4 / tile_places / place_words(), 1);
    const i64 parts = std::min(round_up(ceil_div(tiles, cached_tiles), threads), tiles);
    const i64 slices = slices_for(parts, threads, panels_);
    parallel_for(
        parts * slices,
        [&](i64 task) {
          const Range own = part_of(tiles, parts, task / slices);
          const i64 first = own.first * tile_places;
          run_places(batch, {first, std::min(own.count * tile_places, places - first)},
                     part_of(panels_, slices, task % slices), made);
        },
        static_cast<int>(threads));
    if (adders_) *batch.state = made.held;
    return made.result;
  }

  Cost cost() const override {
    return {.sample_seconds = place_seconds_ * static_cast<double>(shape_.output_pixels()),
            .weight_bytes = signs_.bytes * std::min<i64>(length_, Rails::block_steps)};
  }

 private:
  /// Their counts stay in the first-level cache.
  static constexpr i64 tile_places = 4;
  static constexpr i64 max_width = 32;

  struct Made {
    Buffer result, held;
  };
  /// One block of a few places, for the filters of one panel.
  struct Spot {
    Range places;
    i64 block, panel;
    int cycles;
    i32* counts;  ///< (places, rails, 32 cycles, width)
  };

  i64 place_words() const { return in_.count * words_ * 32; }
  Range filters_of(i64 panel) const {
    return panel_filters(panel, panels_, width_, shape_.filters);
  }

  /// They stay as they are, and change no level, unless they are exact for all sums.
  void set_products(i64 panel) {
    const LevelScale& by = adders_->scale;
    const Range filters = filters_of(panel);
    std::vector<LevelProduct> products;
    for (i64 at = filters.first; at < filters.end(); ++at) {
      products.push_back({by.multiplier[at], by.bias[at], by.shift[at], false});
      if (products.back().largest_exact() < shape_.fan_in()) return;
    }
    std::ranges::transform(products, &factors_[filters.first], &LevelProduct::factor);
    std::ranges::transform(products, &offsets_[filters.first], &LevelProduct::offset);
    in_doubles_[panel] = true;
  }

  /// One word of the windows. Terms go by tap, and then by channel.
  void tabulate(const Encoder& encoder, const Tensor<i32>& weights, i64 panel, i64 word) const {
    u32 magnitudes[max_width][32] = {}, numbers[max_width][32] = {};
    u32* signs = elements<u32>(signs_) + (panel * words_ + word) * width_;
    std::fill_n(signs, width_, 0);
    const Range filters = filters_of(panel);
    for (i64 bit = 0; bit < std::min<i64>(32, shape_.fan_in() - 32 * word); ++bit) {
      const i64 term = 32 * word + bit;
      const i64 within = term % shape_.channels * shape_.taps() + term / shape_.channels;
      for (i64 own = 0; own < filters.count; ++own) {
        const i64 number = (filters.first + own) * shape_.fan_in() + within;
        numbers[own][bit] = number;
        magnitudes[own][bit] = std::abs(weights[number]);
        signs[own] |= u32{weights[number] < 0} << bit;
      }
    }
    u32* table = elements<u32>(table_) + (panel * length_ * words_ + word) * width_;
    for (i64 first = 0; first < length_; first += 64) {
      u32 cycles[max_width][64];
      for (i64 own = 0; own < width_; ++own) {
        u64 streams[32];
        encoder.encode(magnitudes[own], numbers[own], 32, {}, {first / 64, 1}, streams);
        for (int bit = 0; bit < 32; ++bit) {
          cycles[own][bit] = streams[bit];
          cycles[own][32 + bit] = streams[bit] >> 32;
        }
        kernels_.turn(cycles[own], 2);
      }
      for (i64 cycle = first; cycle < std::min(first + 64, length_); ++cycle) {
        u32* line = table + cycle * words_ * width_;
        for (i64 own = 0; own < width_; ++own) line[own] = cycles[own][cycle - first];
      }
    }
  }

  /// Writes (rails, words, 32 cycles).
  void gather(const u32* rails, i64 pixel, u32* window) const {
    const auto& [rows, columns, channels] = static_cast<const Window&>(shape_);
    const int top = rows.input(static_cast<int>(pixel / columns.outputs), 0);
    const i64 left = columns.input(static_cast<int>(pixel % columns.outputs), 0);
    const i64 first = std::max<i64>(left, 0);
    const i64 count = std::min<i64>(left + columns.kernel, columns.size) - first;
    std::fill_n(window, place_words(), 0);
    for (int line = 0; line < rows.kernel && count > 0; ++line) {
      for (i64 rail = 0; rail < in_.count && rows.contains(top + line); ++rail) {
        std::copy_n(
            rails + rail * in_.elements + (i64{top + line} * columns.size + first) * channels,
            count * channels,
            window + rail * words_ * 32 + (i64{line} * columns.kernel + first - left) * channels);
      }
    }
    kernels_.turn(window, in_.count * words_);
  }

  void run_places(const Batch& batch, Range places, Range panels, const Made& made) const {
    const i64 pixels = shape_.output_pixels(), blocks = Rails::blocks(batch.steps);
    const Buffer windows = allocate_host(4 * places.count * place_words());
    alignas(64) i32 counts[tile_places * 2 * 32 * max_width];
    i64 overflows = 0;
    for (i64 block = 0; block < blocks; ++block) {
      for (i64 place = places.first; place < places.end(); ++place) {
        gather(operand<u32>(batch) + (place / pixels * blocks + block) * in_.block_words(),
               place % pixels, elements<u32>(windows) + (place - places.first) * place_words());
      }
      const auto cycles = static_cast<int>(std::min<i64>(32, batch.steps - 32 * block));
      const i64 first_cycle = (batch.first_step + 32 * block) % length_;
      for (i64 panel = panels.first; panel < panels.end(); ++panel) {
        for (i64 done = 0; done < places.count; done += tile_places) {
          const i64 count = std::min(tile_places, places.count - done);
          kernels_.count[vectors_ - 1](
              {elements<u32>(windows) + done * place_words(), count * in_.count, words_,
               elements<u32>(table_) + panel * length_ * words_ * width_,
               elements<u32>(signs_) + panel * words_ * width_, first_cycle, length_, cycles},
              counts);
          const Spot spot{{places.first + done, count}, block, panel, cycles, counts};
          if (adders_) {
            overflows += run_adders(batch, spot, made);
          } else {
            put_sums(batch, spot, made);
          }
        }
        Heartbeat::checkpoint();
      }
    }
    if (adders_) add_to_tally(batch, adders_->tally, overflows);
  }

  i32* counts_of(const Spot& spot, i64 place) const {
    return spot.counts + place * in_.count * 32 * width_;
  }
  /// What to take from those. The signs' ones cancel between two rails.
  const i32* others_of(const Spot& spot, i64 place) const {
    return in_.count == 2 ? counts_of(spot, place) + 32 * width_ : &negatives_[spot.panel * width_];
  }
  i64 others_step() const { return in_.count == 2 ? width_ : 0; }

  /// Calls `visit(step, filter, count, other)`.
  template <class Visit>
  void for_each_count(const Spot& spot, i64 place, const Visit& visit) const {
    const Range filters = filters_of(spot.panel);
    i32* counts = counts_of(spot, place);
    const i32* others = others_of(spot, place);
    for (i64 step = 0; step < spot.cycles; ++step, counts += width_, others += others_step()) {
      for (i64 i = 0; i < filters.count; ++i) visit(step, filters.first + i, counts[i], others[i]);
    }
  }

  void put_sums(const Batch& batch, const Spot& spot, const Made& made) const {
    const i64 pixels = shape_.output_pixels(), outputs = shape_.outputs();
    for (i64 i = 0, place = spot.places.first; i < spot.places.count; ++i, ++place) {
      const i64 row = place / pixels * batch.steps + 32 * spot.block;
      i32* sums = elements<i32>(made.result) + row * outputs + place % pixels * shape_.filters;
      for_each_count(spot, i, [&](i64 step, i64 filter, i32 count, i32 other) {
        sums[step * outputs + filter] = count - other;
      });
    }
  }

  /// Returns how many overflowed.
  i64 run_adders(const Batch& batch, const Spot& spot, const Made& made) const {
    const Range filters = filters_of(spot.panel);
    const i64 pixels = shape_.output_pixels(), lanes = width_ / vectors_;
    // The last panel works on copies, whose lanes past the last filter add zeros to zero.
    const bool is_partial = filters.count < width_;
    struct alignas(64) {
      i32 held[max_width];
      u32 rails[2 * max_width];
    } copies[tile_places];
    i32* states[tile_places];
    u32* results[tile_places];
    AdderVector vectors[2 * tile_places];
    for (i64 i = 0, place = spot.places.first; i < spot.places.count; ++i, ++place) {
      const i64 block = place / pixels * Rails::blocks(batch.steps) + spot.block;
      states[i] = elements<i32>(made.held) + place * shape_.filters + filters.first;
      results[i] = elements<u32>(made.result) + block * out_.block_words() +
                   place % pixels * shape_.filters + filters.first;
      if (is_partial) {
        std::ranges::fill(copies[i].held, 0);
        std::copy_n(states[i], filters.count, copies[i].held);
      }
      if (!in_doubles_[spot.panel]) make_levels(spot, i);
      i32* held = is_partial ? copies[i].held : states[i];
      u32* ones = is_partial ? copies[i].rails : results[i];
      u32* minus_ones = ones + (is_partial ? max_width : (out_.count - 1) * out_.elements);
      for (i64 v = 0, at = 0; v < vectors_; ++v, at += lanes) {
        vectors[i * vectors_ + v] = {counts_of(spot, i) + at,
                                     others_of(spot, i) + at,
                                     &factors_[filters.first + at],
                                     &offsets_[filters.first + at],
                                     held + at,
                                     ones + at,
                                     minus_ones + at};
      }
    }
    const i64 overflows =
        kernels_.add({vectors, spot.places.count * vectors_, width_, others_step(), spot.cycles,
                      adders_->kind, adders_->threshold, adders_->floor});
    for (i64 i = 0; is_partial && i < spot.places.count; ++i) {
      std::copy_n(copies[i].held, filters.count, states[i]);
      for (i64 rail = 0; rail < out_.count; ++rail) {
        std::copy_n(copies[i].rails + rail * max_width, filters.count,
                    results[i] + rail * out_.elements);
      }
    }
    return overflows;
  }

  /// Changes the counts so that, less the others, they are the levels.
  void make_levels(const Spot& spot, i64 place) const {
    const LevelScale& by = adders_->scale;
    for_each_count(spot, place, [&](i64 /*step*/, i64 at, i32& count, i32 other) {
      count = other + level_of_sum(count - other, by.multiplier[at], by.bias[at], by.shift[at]);
    });
  }

  const RailKernels& kernels_;
  Convolution shape_;
  std::optional<StreamConv::Adders> adders_;
  Rails in_, out_;
  i64 length_, words_;
  int vectors_;
  i64 width_, panels_;
  double place_seconds_;
  Buffer table_;                ///< (panels, length, words, width)
  Buffer signs_;                ///< (panels, words, width)
  std::vector<i32> negatives_;  ///< the number of each filter's negative weights
  std::vector<double> factors_, offsets_;
  std::vector<bool> in_doubles_;  ///< for each panel, whether those are exact
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const StreamConv& step) {
  return std::make_unique<StreamKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
