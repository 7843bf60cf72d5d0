#include "bitspike/cpu/blocks.hpp"

#include <cstring>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {

i64 slices_for(i64 pieces, i64 threads, i64 most) {
  const auto busy = [&](i64 tasks) { return 8 * tasks >= 7 * round_up(tasks, threads); };
  i64 slices = 1;
  while (slices < most && !busy(pieces * slices)) ++slices;
  return slices;
}

Blocks::Blocks(const Window& window, i64 samples, i64 wanted, i64 least_columns)
    : samples_(samples),
      rows_(window.rows.outputs),
      columns_(window.columns.outputs),
      groups_(std::min(samples, wanted)),
      bands_(std::min(rows_, ceil_div(wanted, samples))),
      pieces_(std::max<i64>(std::min(columns_ / least_columns, wanted / (samples * rows_)), 1)) {}

Block Blocks::operator[](i64 index) const {
  const i64 band = index / pieces_;
  return {part_of(samples_, groups_, band / bands_), part_of(rows_, bands_, band % bands_),
          part_of(columns_, pieces_, index % pieces_)};
}

Frame::Layout::Layout(const Axis& axis, Range outputs)
    : size((outputs.count - 1) * axis.stride + i64{axis.kernel - 1} * axis.dilation + 1),
      output_step(axis.stride),
      tap_step(axis.dilation) {
  const i64 start = axis.input(static_cast<int>(outputs.first), 0);
  if (size <= outputs.count * axis.kernel) {
    const i64 first = std::max<i64>(start, 0);
    const i64 end = std::min<i64>(start + size, axis.size);
    if (first < end) runs.push_back({first - start, first, end - first});
    return;
  }
  // A wide stride or dilation leaves gaps, so each output gets its own copy of its taps.
  size = outputs.count * axis.kernel;
  output_step = axis.kernel;
  tap_step = 1;
  for (i64 position = 0; position < size; ++position) {
    const int input = axis.input(static_cast<int>(outputs.first + position / axis.kernel),
                                 static_cast<int>(position % axis.kernel));
    if (axis.contains(input)) runs.push_back({position, input, 1});
  }
}

Frame::Frame(const Window& window, const Block& block, i64 pixel_words)
    : window_(window),
      samples_(block.samples),
      pixel_words_(pixel_words),
      rows_(window.rows, block.rows),
      columns_(window.columns, block.columns),
      outputs_(block.pixels()),
      buffer_(allocate_host(4 * samples_.count * rows_.size * columns_.size * pixel_words)) {
  const auto pads = [](const Axis& axis) { return axis.pad_before + axis.pad_after > 0; };
  if (pads(window.rows) || pads(window.columns)) std::memset(data(), 0, buffer_.bytes);
  i64* output = outputs_.data();
  const i64 across = columns_.output_step * pixel_words;
  for (i64 sample = 0; sample < samples_.count; ++sample) {
    for (i64 row = 0; row < block.rows.count; ++row) {
      i64 offset = (sample * rows_.size + row * rows_.output_step) * columns_.size * pixel_words;
      for (i64 x = block.columns.count; x > 0; --x, offset += across) *output++ = offset;
    }
  }
}

void Frame::fill(const Copy& copy) const {
  const bool whole_rows = columns_.size == window_.columns.size && columns_.runs.size() == 1 &&
                          columns_.runs[0].count == columns_.size;
  for (i64 sample = 0; sample < samples_.count; ++sample) {
    for (const Run& rows : rows_.runs) {
      const i64 together = whole_rows ? rows.count : 1;
      for (i64 row = 0; row < rows.count; row += together) {
        const i64 line = (sample * rows_.size + rows.position + row) * columns_.size;
        for (const Run& run : columns_.runs) {
          copy(samples_.first + sample, (rows.input + row) * window_.columns.size + run.input,
               run.count * together, data() + (line + run.position) * pixel_words_);
        }
      }
    }
  }
}

std::vector<i64> Frame::steps(Range words, i64 stride) const {
  std::vector<i64> offsets(window_.taps() * ceil_div(words.count, stride));
  i64* offset = offsets.data();
  for (int y = 0; y < window_.rows.kernel; ++y) {
    for (int x = 0; x < window_.columns.kernel; ++x) {
      const i64 tap = (y * rows_.tap_step * columns_.size + x * columns_.tap_step) * pixel_words_;
      for (i64 word = words.first; word < words.end(); word += stride) *offset++ = tap + word;
    }
  }
  return offsets;
}

i64 Frame::pixels(const Window& window) {
  return Layout(window.rows, {0, window.rows.outputs}).size *
         Layout(window.columns, {0, window.columns.outputs}).size;
}

}  // namespace bitspike::detail::cpu
