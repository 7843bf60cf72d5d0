// How the drivers divide work among threads and caches.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "bitspike/core/backend.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail::cpu {

/// Into how many slices, up to `most`, to cut each of `pieces` so that all threads stay busy.
i64 slices_for(i64 pieces, i64 threads, i64 most);

/// The filters of a panel, where each group's are cut into `group_panels` of this `width`.
inline Range panel_filters(i64 panel, i64 group_panels, i64 width, i64 group_filters) {
  const i64 first = panel % group_panels * width;
  return {panel / group_panels * group_filters + first, std::min(width, group_filters - first)};
}

/// Some rows of the output in each of some samples, or a piece of one row. They are consecutive in
/// the result.
struct Block {
  Range samples, rows, columns;

  i64 pixels() const { return samples.count * rows.count * columns.count; }
  i64 first_pixel(const Window& window) const {
    return samples.first * window.output_pixels() + rows.first * window.columns.outputs +
           columns.first;
  }
};

/// A batch as about `wanted` blocks: groups of whole samples, or else bands of one sample, or else
/// pieces of a row that have `least_columns` or more.
class Blocks {
 public:
  Blocks(const Window& window, i64 samples, i64 wanted, i64 least_columns = 256);
  i64 count() const { return groups_ * bands_ * pieces_; }
  Block operator[](i64 index) const;

 private:
  i64 samples_, rows_, columns_, groups_, bands_, pieces_;
};

/// The layout of a private copy of the pixels that a block reads, with zeros for padding. In it a
/// tap is at the same offset from every output, so kernels need no test at the border.
class Frame {
 public:
  /// Is given `count` neighbouring pixels of a sample, from `pixel` on, and where they go.
  using Copy = std::function<void(i64 sample, i64 pixel, i64 count, u32* to)>;

  /// Offsets count 32-bit words, of which a pixel has `pixel_words`.
  Frame(const Window& window, const Block& block, i64 pixel_words);

  u32* data() const { return static_cast<u32*>(buffer_.handle.get()); }
  i64 words() const { return buffer_.bytes / 4; }
  /// Replaces all pixels but the padding.
  void fill(const Copy& copy) const;

  /// The offset of each output pixel.
  const std::vector<i64>& outputs() const { return outputs_; }
  /// For each tap in turn, the offsets of every `stride`-th of `words` within its pixel.
  std::vector<i64> steps(Range words, i64 stride = 1) const;

  /// Of the frame of one whole sample.
  static i64 pixels(const Window& window);

 private:
  /// Neighbouring inputs that are neighbours in the frame too.
  struct Run {
    i64 position, input, count;
  };
  struct Layout {
    Layout(const Axis& axis, Range outputs);
    i64 size, output_step, tap_step;
    std::vector<Run> runs;
  };

  const Window& window_;
  Range samples_;
  i64 pixel_words_;
  Layout rows_, columns_;
  std::vector<i64> outputs_;
  Buffer buffer_;
};

}  // namespace bitspike::detail::cpu
