#include "bitspike/gpu/steps/streams/product.hpp"

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/product.h"

namespace bitspike::detail::gpu {
namespace {

/// A shorter slice would spend its time on filling the pipeline and on writing its sums.
constexpr i64 min_slice_stages = 8;

bool is_dense(const Convolution& shape) {
  const auto is_point = [](const Axis& axis) {
    return axis.size == 1 && axis.kernel == 1 && axis.pad_before == 0 && axis.outputs == 1;
  };
  return is_point(shape.rows) && is_point(shape.columns) && shape.groups == 1;
}

const Tiling& tiling_for(const Tier& tier, const Convolution& shape) {
  for (const Tiling& tiling : tier.tilings) {
    if (shape.group_filters() <= tiling.filters) return tiling;
  }
  return tier.tilings.back();
}

}  // namespace

Buffer Slices::total(Context& context, DeviceQueue& queue) const {
  if (count == 1) return sums;
  Buffer added = queue.allocate(sums.bytes / count);
  queue.launch(context.function("sum_slices"), added.bytes / 4, {sums, added, count});
  return added;
}

double Target::product_seconds(double bit_macs) const {
  const Hardware& hardware = context.hardware();
  return bit_macs / hardware.compute_units / (hardware.is_gpu ? tier.unit_rate : 3e10);
}

double Target::bitwise_seconds(double instructions) const {
  const Hardware& hardware = context.hardware();
  return instructions / hardware.compute_units / (hardware.is_gpu ? 7e10 : 3e9);
}

double Target::memory_seconds(double bytes) const {
  const Hardware& hardware = context.hardware();
  return bytes / hardware.compute_units / (hardware.is_gpu ? 2e10 : 2e9);
}

Product::Product(const Target& target, const Convolution& shape, RunLayout run)
    : Product(target, shape, run, tiling_for(target.tier, shape)) {}

Product::Product(const Target& target, const Convolution& shape, RunLayout run,
                 const Tiling& tiling)
    : target_(target),
      shape_(shape),
      run_(run),
      tiling_(tiling),
      function_(target.context.function(target.tier.recipe(tiling), "product")) {}

Slices Product::run(DeviceQueue& queue, const Buffer& inputs, const Buffer& weights, i64 samples,
                    i32 factor) const {
  const i64 rows = samples * shape_.output_pixels();
  const i64 tiles = ceil_div(rows, tiling_.rows) * shape_.groups *
                    ceil_div(shape_.group_filters(), tiling_.filters);
  // With too few tiles to fill the device, several work-groups share each one's stages.
  const i64 places = i64{target_.context.hardware().compute_units} * tiling_.resident;
  const i64 slice_stages = std::clamp(ceil_div(stages(), std::max<i64>(places / tiles, 1)),
                                      min_slice_stages, max_slice_stages());
  const i64 count = ceil_div(stages(), slice_stages);
  Slices slices{queue.allocate(4 * count * rows * shape_.filters), as_uint(count)};
  const ProductJob argument{shape_,
                            as_uint(rows),
                            as_uint(run_.bit_quads),
                            as_uint(run_.byte_quads),
                            as_uint(stages(run_.bit_quads)),
                            as_uint(stages()),
                            as_uint(slice_stages),
                            factor};
  const bool by_copy_engine = target_.tier.needs_sm_90a && is_dense(shape_) && run_.byte_quads == 0;
  const Buffer maps =
      by_copy_engine ? queue.allocate(2 * tiles * count * map_quads * quad_bytes) : Buffer{};
  queue.launch_groups(function_, tiles * count, tiling_.threads,
                      {inputs, weights, slices.sums, maps, argument});
  return slices;
}

Cost Product::cost() const {
  const i64 input_bytes = shape_.input_pixels() * shape_.groups * run_.bytes();
  const i64 sums =
      shape_.output_pixels() * shape_.groups * round_up(shape_.group_filters(), tiling_.filters);
  const double bits = 8.0 * quad_bytes * tiling_.stage_quads * static_cast<double>(stages());
  return {
      .sample_bytes = input_bytes + 4 * shape_.outputs() * ceil_div(stages(), max_slice_stages()),
      .sample_seconds = target_.product_seconds(bits * static_cast<double>(sums)) +
                        target_.memory_seconds(static_cast<double>(input_bytes)),
      .weight_bytes = i64{shape_.filters} * shape_.taps() * run_.bytes()};
}

}  // namespace bitspike::detail::gpu
