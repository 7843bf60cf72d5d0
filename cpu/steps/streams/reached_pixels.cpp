#include "bitspike/cpu/steps/streams/reached_pixels.hpp"

#include <map>

namespace bitspike::detail::cpu {
namespace {

/// For each input that is read, the output that each tap reaches, or -1.
std::map<i64, std::vector<i64>> reached_along(const Axis& axis, Range outputs) {
  std::map<i64, std::vector<i64>> reached;
  for (int output = 0; output < outputs.count; ++output) {
    for (int tap = 0; tap < axis.kernel; ++tap) {
      const int input = axis.input(static_cast<int>(outputs.first) + output, tap);
      if (!axis.contains(input)) continue;
      reached.try_emplace(input, axis.kernel, -1).first->second[tap] = output;
    }
  }
  return reached;
}

}  // namespace

ReachedPixels::ReachedPixels(const Window& window, const Block& block, i64 words)
    : taps(window.taps()), spare(static_cast<i32>(block.pixels() * words)) {
  const auto rows = reached_along(window.rows, block.rows);
  const auto columns = reached_along(window.columns, block.columns);
  for (i64 sample = 0; sample < block.samples.count; ++sample) {
    for (const auto& [row, output_rows] : rows) {
      for (const auto& [column, output_columns] : columns) {
        pixels.push_back((block.samples.first + sample) * window.input_pixels() +
                         row * window.columns.size + column);
        for (const i64 y : output_rows) {
          const i64 first = (sample * block.rows.count + y) * block.columns.count;
          for (const i64 x : output_columns) {
            places.push_back(y >= 0 && x >= 0 ? static_cast<i32>((first + x) * words) : spare);
          }
        }
      }
    }
  }
}

std::vector<i32> ReachedPixels::meeting(const std::vector<LineTarget>& targets) const {
  std::vector<i32> found;
  for (i32 pixel = 0; pixel < std::ssize(pixels); ++pixel) {
    const auto inside = [&](LineTarget to) { return places[pixel * taps + to.tap] != spare; };
    if (std::ranges::any_of(targets, inside)) found.push_back(pixel);
  }
  return found;
}

}  // namespace bitspike::detail::cpu
