#include "bitspike/gpu/steps/numbers/paths.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr int direct_rows = 4;
constexpr int max_depth = 64;
/// A group with fewer filters and fewer terms than these is faster without tiles.
constexpr int min_tiled_filters = 8;
constexpr int min_tiled_terms = 128;

class ConvKernel final : public DeviceKernel {
 public:
  template <class Conv>
  ConvKernel(const Target& target, DeviceQueue& queue, const Conv& step,
             std::span<const ConvTiling> tilings)
      : target_(target),
        shape_(step.shape),
        numbers_(queue, step),
        weights_(as_matrix(queue, queue.upload(step.weights))),
        terms_(tilings.empty() ? Buffer{} : queue.upload(terms_of(shape_, max_depth))) {
    if (tilings.empty()) direct_ = numbers_.recipe("conv_direct.cl", text(" -DROWS=", direct_rows));
    for (const ConvTiling& tiling : tilings) tiled_.push_back({tiling, recipe_for(tiling)});
  }

  Cost cost() const override {
    // The time of a product, as that of so many bytes of memory traffic.
    const double product_bytes = (numbers_.long_totals ? 4 : 1) * (tiled_.empty() ? 0.5 : 0.15);
    const auto products = static_cast<double>(shape_.outputs() * shape_.fan_in());
    const auto bytes = static_cast<double>(4 * shape_.inputs() + numbers_.sample_bytes);
    return {.sample_seconds = target_.memory_seconds(product_bytes * products + bytes),
            .weight_bytes = weights_.bytes};
  }

 private:
  struct Tiled {
    ConvTiling tiling;
    Recipe recipe;
  };

  Buffer as_matrix(DeviceQueue& queue, const Buffer& weights) const {
    const i64 width = round_up(shape_.filters, 4);
    Buffer matrix = queue.allocate(4 * shape_.fan_in() * width);
    queue.launch(
        layout_function(target_, "weight_matrix"), matrix.bytes / 4,
        {weights, matrix, shape_.filters, shape_.group_channels(), shape_.taps(), as_uint(width)});
    return matrix;
  }

  Recipe recipe_for(const ConvTiling& tiling) const {
    return numbers_.recipe(
        "conv_tiled.cl",
        text(" -DTILE_ROWS=", tiling.rows, " -DTILE_FILTERS=", tiling.filters,
             " -DTHREAD_ROWS=", tiling.thread_rows, " -DTHREAD_FILTERS=", tiling.thread_filters,
             " -DDEPTH=", tiling.depth, " -DIN_FOURS=", shape_.group_channels() % 4 == 0 ? 1 : 0));
  }

  i64 tiles(const ConvTiling& tiling, i64 rows) const {
    return ceil_div(rows, tiling.rows) * shape_.groups *
           ceil_div(shape_.group_filters(), tiling.filters);
  }

  /// The busiest compute unit decides, with the padding of its tiles.
  const Tiled& fastest(i64 rows) const {
    return *std::ranges::min_element(tiled_, {}, [&](const Tiled& one) {
      const ConvTiling& tiling = one.tiling;
      const i64 turns = ceil_div(tiles(tiling, rows), target_.context.hardware().compute_units);
      return round_up(shape_.fan_in(), tiling.depth) * (tiling.wait + turns * tiling.work);
    });
  }

  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    const i64 rows = batch.samples * shape_.output_pixels();
    Buffer out = queue.allocate(batch.samples * numbers_.sample_bytes);
    if (tiled_.empty()) {
      queue.launch(target_.context.function(direct_, "conv_direct"),
                   ceil_div(rows, direct_rows) * ceil_div(shape_.filters, 4),
                   {batch.operands[0], weights_, numbers_.per_filter, out, batch.tallies, shape_,
                    as_uint(rows), numbers_.argument});
      return out;
    }
    const auto& [tiling, recipe] = fastest(rows);
    queue.launch_groups(target_.context.function(recipe, "conv_tiled"), tiles(tiling, rows),
                        tiling.rows / tiling.thread_rows * (tiling.filters / tiling.thread_filters),
                        {batch.operands[0], weights_, numbers_.per_filter, terms_, out, shape_,
                         as_uint(rows), numbers_.argument});
    return out;
  }

  Target target_;
  Convolution shape_;
  ConvNumbers numbers_;
  Buffer weights_, terms_;
  Recipe direct_;
  std::vector<Tiled> tiled_;
};

}  // namespace

const Function& layout_function(const Target& target, const char* name) {
  static const Recipe recipe{embedded_source({"weight_layouts.cl"})};
  return target.context.function(recipe, name);
}

Recipe ConvNumbers::recipe(std::string_view file, const std::string& options) const {
  return {embedded_source({file}), defines + options};
}

std::vector<Term> terms_of(const Convolution& shape, i64 depth) {
  std::vector<Term> terms;
  for (int tap = 0; tap < shape.taps(); ++tap) {
    const i32 dy = tap / shape.columns.kernel * shape.rows.dilation;
    const i32 dx = tap % shape.columns.kernel * shape.columns.dilation;
    const u32 first = (as_uint(dy) * shape.columns.size + dx) * shape.channels;
    for (int channel = 0; channel < shape.group_channels(); ++channel) {
      terms.push_back({dy, dx, first + channel});
    }
  }
  terms.resize(round_up(shape.fan_in(), depth) + depth,
               {shape.rows.pad_before + shape.rows.size, 0, 0});
  return terms;
}

std::span<const ConvTiling> conv_tilings() {
  static constexpr ConvTiling tilings[] = {{128, 64, 8, 8, 16, 16, 49},
                                           {128, 32, 8, 4, 16, 17, 29},
                                           {256, 16, 4, 8, 8, 40, 36},
                                           {32, 32, 2, 4, 32, 11, 9},
                                           {16, 16, 1, 4, 64, 6, 4}};
  return tilings;
}

/// On a CPU, tiles gain little and take long to compile.
std::span<const ConvTiling> tilings_for(const Target& target, const Convolution& shape) {
  const bool in_fours = shape.groups == 1 || shape.group_filters() % 4 == 0;
  const bool small = shape.group_filters() < min_tiled_filters && shape.fan_in() < min_tiled_terms;
  if (!in_fours || small || !target.context.hardware().is_gpu) return {};
  return conv_tilings();
}

template <class Conv>
std::unique_ptr<Kernel> prepare_conv(const Target& target, const Conv& step,
                                     std::span<const ConvTiling> tilings) {
  DeviceQueue queue(target.context);
  return std::make_unique<ConvKernel>(target, queue, step, tilings);
}

template std::unique_ptr<Kernel> prepare_conv(const Target&, const RealConv&,
                                              std::span<const ConvTiling>);
template std::unique_ptr<Kernel> prepare_conv(const Target&, const IntConv&,
                                              std::span<const ConvTiling>);

}  // namespace bitspike::detail::gpu
