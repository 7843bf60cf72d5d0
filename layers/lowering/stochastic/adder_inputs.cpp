#include "bitspike/layers/lowering/stochastic/adder_inputs.hpp"

#include <algorithm>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/layers/lowering/stream_layers.hpp"

namespace bitspike::detail {
namespace {

/// The same convolution, on an image whose channels are (channel, kernel row, kernel column) for
/// the axes of the kernel that an OR's group spans. Columns are only folded in with the rows, so
/// without filler channels each weight keeps its row-major index, and with that its generator.
class FoldedKernel {
 public:
  FoldedKernel(const Convolution& layer, const adders::Or& adder, i64 filler_channels)
      : layer_(layer),
        folded_(layer),
        folds_rows_(!adder.by_tap),
        folds_columns_(!adder.by_tap && !adder.by_column) {
    const auto fold = [](Axis& axis) { axis = {.size = axis.outputs, .outputs = axis.outputs}; };
    if (folds_rows_) fold(folded_.rows);
    if (folds_columns_) fold(folded_.columns);
    const i64 channels = (layer.channels + layer.groups * filler_channels) * folded_taps();
    require_between("the number of streams that it gathers for its OR adders",
                    folded_.input_pixels() * channels, 1, max_layer_elements);
    folded_.channels = static_cast<int>(channels);
  }

  const Convolution& shape() const { return folded_; }

  /// The layer's input that this one of the image is, unless it is padding or filler.
  std::optional<i64> input(i64 index) const {
    const auto pixel = static_cast<int>(index / folded_.channels);
    const i64 group = index % folded_.channels / folded_.group_channels();
    const Origin from = origin(index % folded_.group_channels());
    const int row = pixel / folded_.columns.size, column = pixel % folded_.columns.size;
    const int y = folds_rows_ ? layer_.rows.input(row, from.row) : row;
    const int x = folds_columns_ ? layer_.columns.input(column, from.column) : column;
    if (from.is_filler || !layer_.rows.contains(y) || !layer_.columns.contains(x)) return {};
    return (i64{y} * layer_.columns.size + x) * layer_.channels + group * layer_.group_channels() +
           from.channel;
  }

  /// From `Gates::weights` of the layer.
  Tensor<u64> weights(const Tensor<u64>& own) const {
    const i64 words = own.size() / layer_.filters / layer_.fan_in(), fan_in = folded_.fan_in();
    std::vector<u64> moved(folded_.filters * fan_in * words);
    parallel_for(folded_.filters, [&](i64 filter) {
      for (i64 i = 0; i < fan_in; ++i) {
        const Origin from = origin(i % folded_.group_channels());
        if (from.is_filler) continue;
        const i64 tap =
            i / folded_.group_channels() + i64{from.row} * layer_.columns.kernel + from.column;
        const i64 weight = (filter * layer_.taps() + tap) * layer_.group_channels() + from.channel;
        std::copy_n(own.data() + weight * words, words, &moved[(filter * fan_in + i) * words]);
      }
    });
    return {{folded_.filters * fan_in, words}, std::move(moved)};
  }

 private:
  /// An axis that is not folded has 0.
  struct Origin {
    i64 channel;
    int row, column;
    bool is_filler;
  };

  int folded_taps() const { return layer_.taps() / folded_.taps(); }

  Origin origin(i64 folded_channel) const {
    const int columns = folds_columns_ ? layer_.columns.kernel : 1;
    const auto tap = static_cast<int>(folded_channel % folded_taps());
    const i64 channel = folded_channel / folded_taps();
    return {channel, tap / columns, tap % columns, channel >= layer_.group_channels()};
  }

  Convolution layer_, folded_;
  bool folds_rows_, folds_columns_;
};

}  // namespace

Convolution multiplexed(Lowering& lowering, const Stochastic& design, const Convolution& layer,
                        Value& streams) {
  const Passing& passing = lowering.placement().passing;
  const auto pads = [](const Axis& axis) { return axis.pad_before + axis.pad_after > 0; };
  const bool pads_bipolar =
      design.coding == Coding::Bipolar && (pads(layer.rows) || pads(layer.columns));
  if (pads_bipolar && passing.skips)
    fail("bipolar padding adds nothing, so a pool cannot skip through it");
  const bool passes_bits = design.link.kind == Link::Kind::Direct ||
                           (std::holds_alternative<adders::Mux>(design.adder) &&
                            design.link.kind != Link::Kind::Regenerated);
  if (!passing.skips && !(pads_bipolar && passing.sends && passes_bits)) return layer;

  Window pool;
  pool.rows.outputs = layer.rows.outputs;
  pool.columns.outputs = layer.columns.outputs;
  std::vector<i64> taps(design.length);
  if (passing.skips) {
    pool = passing.skips->window;
    taps = selected_inputs(passing.skips->select, design.length, pool.taps(),
                           lowering.placement().node);
  }
  // A pixel of the pool's window is that many strides further into the padded image.
  Window moving = layer;
  Convolution shape = layer;
  for (Axis Window::*axis : {&Window::rows, &Window::columns}) {
    const Axis &own = layer.*axis, &pooled = pool.*axis;
    const int size = own.pad_before + own.size + own.pad_after - (pooled.kernel - 1) * own.stride;
    moving.*axis = {own.size, pooled.kernel, 1, own.stride, own.pad_before, own.pad_after, size};
    const int stride = pooled.outputs > 1 ? own.stride * pooled.stride : 1;
    shape.*axis = {size, own.kernel, stride, own.dilation, 0, 0, pooled.outputs};
  }
  require_between("the number of its padded inputs", shape.inputs(), 1, max_layer_elements);
  streams = selected(lowering, streams, moving, taps);
  return shape;
}

void gather_or_groups(Lowering& lowering, Gates& gates, int& streams) {
  const auto* adder = std::get_if<adders::Or>(&gates.adder);
  if (adder == nullptr) return;
  const OrGroups groups = groups_of(*adder, gates.shape);
  if (!groups.is_scattered) return;
  const FoldedKernel kernel(gates.shape, *adder, groups.filler_channels);

  const i64 inputs = gates.shape.inputs();
  std::vector<int> operands{streams};
  Gather step{{0, inputs * gates.input_rails}, {}};
  // A truth table can make ones of zeros, so its complements are gathered too: padding has neither.
  if (gates.gate) {
    constexpr u32 inverter = 0b01;
    operands.push_back(lowering.emit(Logic{gates.length, 1, inverter, inputs}, {streams}));
    step.starts.push_back(2 * inputs);
    gates.input_rails = 2;
  }
  const int rails = gates.input_rails;
  const i64 size = kernel.shape().inputs() * rails;
  std::vector<i32> table(size, Gather::filled);
  for (i64 i = 0; i < size; ++i) {
    if (const std::optional<i64> from = kernel.input(i / rails))
      table[i] =
          static_cast<i32>(gates.gate ? i % rails * inputs + *from : *from * rails + i % rails);
  }
  step.table = {{size}, std::move(table)};
  streams = lowering.emit(on_streams(step, 8 * words_for(gates.length)), operands);

  gates.shape = kernel.shape();
  gates.adder = adders::Or{.group = groups.size, .n = adder->n};
  gates.weights = [kernel, own = gates.weights] { return kernel.weights(own()); };
  if (groups.filler_channels > 0) gates.generated = {};
}

}  // namespace bitspike::detail
