// What the float and the integer convolution share: panels of filters, packed once, times the
// frames of blocks.
#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

class PanelConv : public Kernel {
 public:
  Buffer run(Queue& queue, const Batch& batch) const final;
  Cost cost() const final;

 protected:
  struct Form {
    /// Each lane reads an input of its own, so that a panel can hold the filters of many groups.
    bool lanewise = false;
    bool paired = false;  ///< a word holds two channels of 16 bits
    int vectors = 1;      ///< of filters in a panel
    int parts = 1;        ///< how many words stand for one weight, each in a vector of its own
    int input_bytes = 4, output_bytes = 4;
    i32 input_zero = 0;
    double vector_seconds = 0;  ///< for one step of one row
  };

  /// A block of pixels and some panels, and where their outputs go.
  struct Job {
    const Batch& batch;
    Tile<u32> tile;  ///< its sums are scratch, with `scratch_words` for each word of a step
    i64 image_words;
    const u32* start;  ///< the vectors before the first panel's first step
    Range filters;
    void* out;
  };
  static constexpr i64 scratch_words = 4;

  PanelConv(const Isa& isa, const Convolution& shape, const Form& form);

  /// Whether a group has too few filters to fill the lanes.
  static bool prefers_lanewise(const Isa& isa, const Convolution& shape);

  /// Fills the panels with `start(filter)` and `word(index of a weight, its channel, part)`.
  template <class Start, class Word>
  void pack(const Start& start, const Word& word) {
    const auto pack_panel = [&](i64 panel) {
      u32* to = elements<u32>(panels_) + panel * panel_words();
      std::fill_n(to, panel_words(), 0);
      const Range filters = filters_of(panel);
      for (i64 i = 0; i < filters.count; ++i) to[i] = start(filters.first + i);
      to += step_words();
      const i64 fan_in = shape_.fan_in();
      for (i64 tap = 0; tap < shape_.taps(); ++tap) {
        for (i64 channel = 0; channel < shape_.group_channels(); channel += form_.paired ? 2 : 1) {
          const i64 first = filters.first * fan_in + channel * shape_.taps() + tap;
          for (int part = 0; part < form_.parts; ++part, to += width()) {
            for (i64 i = 0; i < filters.count; ++i) to[i] = word(first + i * fan_in, channel, part);
          }
        }
      }
    };
    parallel_ranges(groups_ * group_panels_, 1e-9 * static_cast<double>(panel_words()),
                    [&](Range panels) {
                      for (i64 at = panels.first; at < panels.end(); ++at) pack_panel(at);
                    });
  }

  virtual void multiply(const Job& job) const = 0;
  /// The part of a job that is `count` of its panels, from `first` on.
  Job part(const Job& job, i64 first, i64 count = 1) const;

  /// Of filters in a panel.
  i64 width() const { return form_.vectors * isa_.lanes; }
  i64 step_words() const { return form_.parts * width(); }
  i64 panel_words() const { return (1 + shape_.taps() * depth_) * step_words(); }
  i64 panels_in(const Job& job) const { return ceil_div(job.filters.count, width()); }

  const Isa& isa_;
  const Convolution shape_;
  const Form form_;

 private:
  Range filters_of(i64 panel) const {
    return panel_filters(panel, group_panels_, width(), shape_.filters / groups_);
  }
  i64 blocks_for(i64 samples, i64 threads) const;
  bool reads_in_place() const;
  void stage(const Batch& batch, i64 group, const Frame& frame) const;
  void run_task(const Batch& batch, const Block& block, i64 group, Range panels, char* out) const;

  /// Lanewise, all filters count as one group.
  i64 groups_, group_panels_;
  i64 depth_;  ///< the steps of one tap
  i64 pixel_words_;
  /// Lanewise, the channel in each word of a pixel. Empty if word i holds channel i.
  std::vector<i32> channel_of_word_;
  Buffer panels_;
};

}  // namespace bitspike::detail::cpu
