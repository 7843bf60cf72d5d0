// Integers that fit bytes go through the tensor cores. Every kind of padding is filled with the
// inputs' zero point a. With stored inputs x, stored weights v and their zero point b,
//
//   sum (x - a) (v - b) = sum x v - b sum x - a sum (v - b).
//
// The second term is a product with a filter of ones, and the third is a constant for each filter.

#include <numeric>
#include <random>

#include "bitspike/gpu/self_test.hpp"
#include "bitspike/gpu/steps/numbers/paths.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr int warp_size = 32;
constexpr int byte_tile_rows = 32;
/// The terms that a warp takes at a time: a quad in each of four threads.
constexpr i64 step_bytes = i64{4} * quad_bytes;

/// The shape with quads as its channels.
Convolution in_quads(Convolution shape) {
  shape.channels = shape.groups * static_cast<int>(ceil_div(shape.group_channels(), quad_bytes));
  return shape;
}

class ByteKernel final : public DeviceKernel {
 public:
  ByteKernel(const Target& target, DeviceQueue& queue, const IntConv& step)
      : target_(target),
        shape_(in_quads(step.shape)),
        numbers_(queue, step),
        channels_(step.shape.group_channels()),
        packs_(!step.int8 || channels_ % quad_bytes != 0),
        weight_zero_(step.int8 ? step.int8->weight_zero : 0),
        tile_filters_(shape_.group_filters() <= 32 ? 16 : 64),
        steps_(ceil_div(shape_.fan_in(), 4)),
        pack_(function("pack_bytes")),
        convolve_(function("conv_bytes")),
        weights_(fragments(queue, queue.upload(step.weights))),
        offsets_(queue.upload(offsets(step.weights))),
        terms_(queue.upload(terms_of(shape_, 4))) {}

  Cost cost() const override {
    const i64 packed = shape_.inputs() * quad_bytes;
    const i64 products = shape_.output_pixels() * weights_.bytes;
    const i64 traffic = products / 100 + 4 * packed + numbers_.sample_bytes;
    return {.sample_bytes = packs_ ? packed : 0,
            .sample_seconds = streaming_cost(target_, traffic).sample_seconds,
            .weight_bytes = weights_.bytes};
  }

 private:
  const Function& function(const char* name) const {
    const std::string tile =
        text(" -DTILE_ROWS=", byte_tile_rows, " -DTILE_FILTERS=", tile_filters_,
             " -DWEIGHT_ZERO=", weight_zero_ != 0 ? 1 : 0, " ", target_.tier.defines);
    return target_.context.function(numbers_.recipe("byte_conv.cl", tile), name);
  }

  i64 filter_tiles() const { return ceil_div(shape_.group_filters(), tile_filters_); }

  /// (groups, tiles, steps, blocks of 8 filters, filters, terms).
  Buffer fragments(DeviceQueue& queue, const Buffer& weights) const {
    Buffer bytes =
        queue.allocate(shape_.groups * filter_tiles() * steps_ * tile_filters_ * step_bytes);
    queue.launch(layout_function(target_, "byte_fragments"), bytes.bytes / 4,
                 {weights, bytes, shape_.group_filters(), channels_, shape_.taps(),
                  as_uint(i64{shape_.group_channels()} * quad_bytes), as_uint(filter_tiles()),
                  as_uint(steps_), tile_filters_, weight_zero_});
    return bytes;
  }

  /// The third term, modulo 2^32. In the padding v is zero.
  std::vector<u32> offsets(const Tensor<i32>& weights) const {
    const i64 fan_in = i64{channels_} * shape_.taps();
    const i64 of_padding = -weight_zero_ * (steps_ * step_bytes - fan_in);
    std::vector<u32> terms(round_up(shape_.filters, 4));
    for (i64 filter = 0; numbers_.argument.input_zero != 0 && filter < shape_.filters; ++filter) {
      const i32* first = weights.data() + filter * fan_in;
      terms[filter] = static_cast<u32>(-numbers_.argument.input_zero *
                                       std::accumulate(first, first + fan_in, of_padding));
    }
    return terms;
  }

  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    Buffer quads = batch.operands[0];
    if (packs_) {
      quads = queue.allocate(batch.samples * shape_.inputs() * quad_bytes);
      queue.launch(pack_, quads.bytes / 4,
                   {batch.operands[0], quads, channels_, 4 * shape_.group_channels(),
                    numbers_.argument.input_zero});
    }
    const i64 rows = batch.samples * shape_.output_pixels();
    Buffer out = queue.allocate(batch.samples * numbers_.sample_bytes);
    queue.launch(convolve_,
                 ceil_div(rows, byte_tile_rows) * shape_.groups * filter_tiles() * warp_size,
                 {quads, weights_, numbers_.per_filter, offsets_, terms_, out, shape_,
                  as_uint(rows), as_uint(steps_), numbers_.argument, weight_zero_});
    return out;
  }

  Target target_;
  Convolution shape_;
  ConvNumbers numbers_;
  i32 channels_;  ///< of a group
  bool packs_;
  i32 weight_zero_, tile_filters_;
  i64 steps_;
  const Function& pack_;
  const Function& convolve_;
  Buffer weights_, offsets_, terms_;
};

/// A dense layer with partial tiles and several steps.
bool multiplies_bytes_rightly(const Target& target) {
  constexpr i64 rows = 37;
  constexpr i64 inputs = 150;
  constexpr i64 filters = 70;
  std::mt19937 random(3);
  const auto bytes = [&](i64 count) {
    std::vector<i32> values(count * inputs);
    for (i32& value : values) value = static_cast<i32>(random() % 255) - 127;
    return Tensor<i32>({count, inputs, 1, 1}, std::move(values));
  };
  const Tensor<i32> x = bytes(rows);
  const IntConv step{make_dense(inputs, filters), bytes(filters), 127};
  DeviceQueue queue(target.context);
  const ByteKernel kernel(target, queue, step);
  const auto found = Tensor<i32>::sharing(
      {rows, filters}, queue.download(kernel.run(queue, {{queue.upload(x)}, rows})));
  for (i64 i = 0; i < found.size(); ++i) {
    const i32* row = x.data() + i / filters * inputs;
    const i32* filter = step.weights.data() + i % filters * inputs;
    if (found[i] != std::inner_product(row, row + inputs, filter, 0)) return false;
  }
  return true;
}

}  // namespace

bool multiplies_bytes(const Target& target) {
  return target.tier.has_tensor_cores() && passes(target, multiplies_bytes_rightly);
}

bool suits_bytes(const IntConv& step) {
  const auto fits = [](i32 value) { return -128 <= value && value <= 127; };
  if (step.wide || step.shape.group_channels() == 1) return false;
  if (is_resident(step.weights)) return fits(step.top) && fits(step.weight_top);
  return step.int8 || (fits(step.top) && std::ranges::all_of(step.weights, fits));
}

std::unique_ptr<Kernel> prepare_byte_conv(const Target& target, const IntConv& step) {
  DeviceQueue queue(target.context);
  return std::make_unique<ByteKernel>(target, queue, step);
}

}  // namespace bitspike::detail::gpu
