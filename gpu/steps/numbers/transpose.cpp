#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr int transpose_threads = 256;
constexpr int tile_shift = 12;
/// A smaller matrix would leave most of a work-group idle.
constexpr i64 min_tiled_elements = 512;

Recipe transpose_recipe(const char* unit) {
  return {embedded_source({"transpose.cl"}),
          text("-DUNIT=", unit, " -DTHREADS=", transpose_threads, " -DTILE=", 1 << tile_shift)};
}

/// Of the shortest side of a tile that covers `extent`.
int covering_shift(i64 extent) {
  return std::max(static_cast<int>(std::bit_width(static_cast<u64>(extent - 1))), 2);
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Transpose& step) {
  static const Recipe of_bytes = transpose_recipe("uchar");
  static const Recipe of_words = transpose_recipe("uint");
  const i64 units = ceil_div(step.element_bytes, 4);
  const bool tiled = units == 1 && step.rows * step.columns >= min_tiled_elements;
  const Function& function = target.context.function(step.element_bytes == 1 ? of_bytes : of_words,
                                                     tiled ? "transpose_tiles" : "transpose_units");
  // A square tile, unless the matrix is too thin for it.
  const int width_shift =
      std::min(covering_shift(step.columns),
               tile_shift - std::min(covering_shift(step.rows), tile_shift / 2));
  const int height_shift = std::min(covering_shift(step.rows), tile_shift - width_shift);
  const i64 tiles =
      ceil_div(step.rows, 1 << height_shift) * ceil_div(step.columns, 1 << width_shift);
  const u32 rows = as_uint(step.rows), columns = as_uint(step.columns);
  return plain_kernel(target, step, function, 1, [=](const Call& call) {
    if (tiled) {
      call.queue.launch_groups(call.function, call.batch.samples * tiles, transpose_threads,
                               {call.in, call.out, rows, columns, height_shift, width_shift});
    } else {
      call.launch(call.batch.samples * rows * columns * units,
                  {call.in, call.out, rows, columns, as_uint(units)});
    }
  });
}

}  // namespace bitspike::detail::gpu
