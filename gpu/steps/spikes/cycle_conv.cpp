// Inputs are split into the bit planes of their two's complement. With x a plane's bits under a
// window, w one cycle of the weights' streams and s their signs,
//
//   sum x w (1 - 2 s) = |(x AND w) XOR s| - |s|.
//
// A *place* is an output pixel of one sequence. All places of a step share their w, which comes
// from a table by cycle.

#include <bit>

#include "bitspike/gpu/steps/numbers/paths.hpp"
#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 thread_places = 8;
/// Few runs would use all of a longer table.
constexpr i64 max_table_cycles = 4096;

CycleLayer layer_of(const CycleConv& step, i64 filter_multiple) {
  const Convolution& shape = step.shape;
  const u32 is_signed = step.signed_inputs ? 1 : 0;
  // A field is cut from two words, so a row has one to spare.
  return {shape,
          as_uint(ceil_div(shape.fan_in(), 32)),
          as_uint(round_up(shape.group_filters(), filter_multiple)),
          as_uint(std::bit_width(as_uint(step.top) | 1)) + is_signed,
          is_signed,
          as_uint(ceil_div(shape.inputs(), 32) + 1)};
}

class CycleKernel final : public DeviceKernel {
 public:
  CycleKernel(const Target& target, DeviceQueue& queue, const CycleConv& step, i64 table_bytes)
      : target_(target),
        bits_(target.context, queue, step, 4),
        layer_(bits_.layer),
        length_(step.weight_source.length),
        table_cycles_(std::clamp<i64>(table_bytes / bits_.signs.bytes, 1,
                                      std::min(length_, max_table_cycles))),
        pack_(spike_function(target.context, "pack_planes")),
        gather_(spike_function(target.context, "gather_windows")),
        count_(spike_function(target.context, "count_cycles")) {
    upload_pieces(queue);
    if (table_cycles_ == length_) table_ = bits_.whole_table(queue);
  }

  Cost cost() const override {
    const Convolution& shape = layer_.shape;
    const i64 windows = 4 * shape.output_pixels() * shape.groups * layer_.planes * layer_.words;
    // A word's count takes about as long as a byte of memory traffic.
    Cost cost = streaming_cost(
        target_, windows * layer_.width / 4 + 4 * (windows + shape.inputs() + shape.outputs()));
    cost.sample_bytes = windows + i64{4} * layer_.planes * layer_.row_words;
    cost.weight_bytes = bits_.signs.bytes * table_cycles_;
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
                   {windows, resident ? table_ : bits_.table(queue, cycle, steps), bits_.signs,
                    bits_.offsets, out, layer_, span});
      step += steps;
    }
    return out;
  }

  Target target_;
  CycleBits bits_;
  CycleLayer layer_;
  i64 length_, table_cycles_;
  const Function& pack_;
  const Function& gather_;
  const Function& count_;
  Buffer table_;  ///< if it holds all cycles. Otherwise each run makes its part
  Buffer pieces_, first_pieces_;
};

}  // namespace

CycleBits::CycleBits(Context& context, DeviceQueue& queue, const CycleConv& step,
                     i64 filter_multiple)
    : layer(layer_of(step, filter_multiple)),
      signs(queue.allocate(i64{4} * step.shape.groups * layer.words * layer.width)),
      offsets(queue.zeros(i64{4} * step.shape.groups * layer.width)),
      tabulate_(spike_function(context, "tabulate_cycles")),
      encoder_(context, queue, step.weight_source),
      weights_(queue.upload(step.weights)) {
  queue.launch(spike_function(context, "tabulate_signs"), signs.bytes / 4,
               {weights_, signs, offsets, layer});
}

Buffer CycleBits::table(DeviceQueue& queue, i64 first, i64 cycles) const {
  Buffer made = queue.allocate(signs.bytes * cycles);
  queue.launch(tabulate_, ceil_div(first % 32 + cycles, 32) * signs.bytes / 4,
               {weights_, made, encoder_.generator, encoder_.numbers, layer, as_uint(first),
                as_uint(cycles)});
  return made;
}

Buffer CycleBits::whole_table(DeviceQueue& queue) {
  Buffer made = table(queue, 0, encoder_.generator.length);
  weights_ = {};
  return made;
}

std::unique_ptr<Kernel> prepare_cycles(const Target& target, const CycleConv& step,
                                       i64 table_bytes) {
  DeviceQueue queue(target.context);
  return std::make_unique<CycleKernel>(target, queue, step, table_bytes);
}

std::unique_ptr<Kernel> prepare(const Target& target, const CycleConv& step) {
  return prepare_cycles(target, step, target.context.lane_bytes() / 2);
}

}  // namespace bitspike::detail::gpu
