// Inputs are split into the bit planes of their two's complement. With x a plane's bits under a
// window, w one cycle of the weights' streams and s their signs,
//
//   sum x w (1 - 2 s) = |(x AND w) XOR s| - |s|.
//
// A *place* is an output pixel of one sequence. All places of a step share their w, which comes
// from a table by cycle.

#include <bit>

#include "bitspike/core/threads.hpp"
#include "bitspike/gpu/steps/numbers/paths.hpp"
#include "bitspike/gpu/steps/spikes/paths.hpp"
#include "bitspike/gpu/steps/streams/encoder.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 thread_places = 8;
/// Few runs would use all of a longer table.
constexpr i64 max_table_cycles = 4096;

CycleLayer layer_of(const CycleConv& step) {
  const Convolution& shape = step.shape;
  const u32 is_signed = step.signed_inputs ? 1 : 0;
  // A field is cut from two words, so a row has one to spare.
  return {shape,
          as_uint(ceil_div(shape.fan_in(), 32)),
          as_uint(round_up(shape.group_filters(), 4)),
          as_uint(std::bit_width(as_uint(step.top) | 1)) + is_signed,
          is_signed,
          as_uint(ceil_div(shape.inputs(), 32) + 1)};
}

class CycleKernel final : public DeviceKernel {
 public:
  CycleKernel(const Target& target, DeviceQueue& queue, const CycleConv& step, i64 table_bytes)
      : target_(target),
        layer_(layer_of(step)),
        length_(step.weight_source.length),
        cycle_words_(i64{step.shape.groups} * layer_.words * layer_.width),
        table_cycles_(std::clamp<i64>(table_bytes / 4 / cycle_words_, 1,
                                      std::min(length_, max_table_cycles))),
        tabulate_(spike_function(target.context, "tabulate_cycles")),
        pack_(spike_function(target.context, "pack_planes")),
        gather_(spike_function(target.context, "gather_windows")),
        count_(spike_function(target.context, "count_cycles")),
        encoder_(target.context, queue, step.weight_source),
        weights_(queue.upload(step.weights)) {
    upload_pieces(queue);
    upload_signs(queue, step.weights);
    if (table_cycles_ < length_) return;
    table_ = tabulated(queue, 0, length_);
    weights_ = {};
  }

  Cost cost() const override {
    const Convolution& shape = layer_.shape;
    const i64 windows = 4 * shape.output_pixels() * shape.groups * layer_.planes * layer_.words;
    // A word's count takes about as long as a byte of memory traffic.
    Cost cost = streaming_cost(
        target_, windows * layer_.width / 4 + 4 * (windows + shape.inputs() + shape.outputs()));
    cost.sample_bytes = windows + i64{4} * layer_.planes * layer_.row_words;
    cost.weight_bytes = 4 * cycle_words_ * table_cycles_;
    return cost;
  }

 private:
  void upload_pieces(DeviceQueue& queue) {
    const Convolution& shape = layer_.shape;
    std::vector<Piece> pieces;
    std::vector<u32> firsts;
    const std::vector<Term> terms = terms_of(shape, 1);
    for (i32 i = 0; i < shape.fan_in(); ++i) {
      const Piece piece{terms[i].dy, terms[i].dx * shape.channels + i % shape.group_channels(),
                        i % 32, 1};
      if (piece.shift == 0) firsts.push_back(as_uint(std::ssize(pieces)));
      if (piece.shift > 0 && pieces.back().dy == piece.dy &&
          pieces.back().offset + pieces.back().count == piece.offset) {
        ++pieces.back().count;
      } else {
        pieces.push_back(piece);
      }
    }
    firsts.push_back(as_uint(std::ssize(pieces)));
    pieces_ = queue.upload(pieces);
    first_pieces_ = queue.upload(firsts);
  }

  /// Laid out as one cycle of the table. A filter's offset is |s| times the planes' place values.
  void upload_signs(DeviceQueue& queue, const Tensor<i32>& weights) {
    const Convolution& shape = layer_.shape;
    const u32 all_planes = layer_.is_signed != 0 ? ~0U : (1U << layer_.planes) - 1;
    std::vector<u32> signs(cycle_words_);
    std::vector<u32> offsets(i64{shape.groups} * layer_.width);
    const i32* weight = weights.data();
    for (i64 filter = 0; filter < shape.filters; ++filter) {
      Heartbeat::checkpoint();
      const i64 group = filter / shape.group_filters();
      const i64 own = filter % shape.group_filters();
      const i64 channels = shape.group_channels();
      for (i64 channel = 0; channel < channels; ++channel) {
        for (i64 term = channel; term < shape.taps() * channels; term += channels) {
          const u32 negative = *weight++ < 0 ? 1 : 0;
          signs[(group * layer_.words + term / 32) * layer_.width + own] |= negative << term % 32;
          offsets[group * layer_.width + own] += negative * all_planes;
        }
      }
    }
    signs_ = queue.upload(signs);
    offsets_ = queue.upload(offsets);
  }

  Buffer tabulated(DeviceQueue& queue, i64 first, i64 cycles) const {
    Buffer table = queue.allocate(4 * cycle_words_ * cycles);
    queue.launch(tabulate_, ceil_div(first % 32 + cycles, 32) * cycle_words_,
                 {weights_, table, encoder_.generator, encoder_.numbers, layer_, as_uint(first),
                  as_uint(cycles)});
    return table;
  }

  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    const Convolution& shape = layer_.shape;
    const i64 row_bytes = i64{4} * layer_.row_words;
    const Buffer rows = queue.allocate(batch.samples * layer_.planes * row_bytes);
    queue.launch(pack_, batch.samples * row_bytes,
                 {batch.operands[0], rows, layer_, as_uint(shape.inputs())});
    Buffer out = queue.allocate(4 * batch.samples * shape.outputs());
    const i64 places = batch.sequences() * shape.output_pixels();
    const i64 padded = round_up(places, thread_places);
    const bool resident = table_cycles_ == length_;
    for (i64 step = 0; step < batch.steps;) {
      const i64 cycle = (batch.first_step + step) % length_;
      const i64 left = batch.steps - step;
      const i64 steps = resident ? left : std::min({left, table_cycles_, length_ - cycle});
      const Span span{as_uint(batch.steps), as_uint(step),   as_uint(resident ? cycle : 0),
                      as_uint(length_),     as_uint(places), as_uint(padded)};
      const i64 sheets = steps * shape.groups * layer_.planes;
      const Buffer windows = queue.allocate(4 * sheets * layer_.words * padded);
      queue.launch(gather_, sheets * ceil_div(layer_.words, gathered_words) * places,
                   {rows, pieces_, first_pieces_, windows, layer_, span});
      queue.launch(count_, steps * shape.groups * (padded / thread_places) * (layer_.width / 4),
                   {windows, resident ? table_ : tabulated(queue, cycle, steps), signs_, offsets_,
                    out, layer_, span});
      step += steps;
    }
    return out;
  }

  Target target_;
  CycleLayer layer_;
  i64 length_, cycle_words_, table_cycles_;
  const Function& tabulate_;
  const Function& pack_;
  const Function& gather_;
  const Function& count_;
  Encoder encoder_;
  /// The table if it holds all cycles, and else the weights that each run makes its part from.
  Buffer weights_, table_;
  Buffer pieces_, first_pieces_, signs_, offsets_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_cycles(const Target& target, const CycleConv& step,
                                       i64 table_bytes) {
  DeviceQueue queue(target.context);
  return std::make_unique<CycleKernel>(target, queue, step, table_bytes);
}

std::unique_ptr<Kernel> prepare(const Target& target, const CycleConv& step) {
  return prepare_cycles(target, step, target.context.lane_bytes() / 2);
}

}  // namespace bitspike::detail::gpu
