// The rails are first turned into a *frame* for each cycle: the padded image, packed along its
// lines. A window's words are cut from that and counted as in cycle_conv.cpp, and a table by filter
// gives each count's level.

#include <limits>

#include "bitspike/gpu/steps/spikes/paths.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 max_unrolled_words = 8;

Frame frame_of(const Convolution& shape) {
  const auto padded = [](const Axis& axis) {
    return i64{axis.pad_before} + axis.size + axis.pad_after;
  };
  const i64 line_words = ceil_div(padded(shape.columns) * shape.channels, 32);
  // A field is cut from two words, so there is one to spare.
  return {as_uint(shape.rows.size),
          as_uint(i64{shape.columns.size} * shape.channels),
          as_uint(shape.rows.pad_before),
          as_uint(i64{shape.columns.pad_before} * shape.channels),
          as_uint(line_words),
          as_uint(padded(shape.rows) * line_words + 1)};
}

StreamLayer layer_of(const StreamConv& step, const Frame& frame) {
  const Convolution& shape = step.synapses.shape;
  const auto stride = [](const Axis& axis) { return axis.outputs > 1 ? axis.stride : 0; };
  const int rails = step.input_rails().count, fan_in = static_cast<i32>(shape.fan_in());
  StreamLayer layer{};
  layer.rails = rails;
  layer.frame_words = static_cast<i32>(frame.words);
  layer.line_words = static_cast<i32>(frame.line_words);
  layer.lines = shape.rows.kernel;
  layer.line_bits = shape.columns.kernel * shape.channels;
  layer.columns = shape.columns.outputs;
  layer.pixels = static_cast<i32>(shape.output_pixels());
  layer.column_step = stride(shape.columns) * shape.channels;
  layer.row_step = stride(shape.rows) * layer.line_words;
  layer.filters = shape.filters;
  layer.words = static_cast<i32>(ceil_div(fan_in, 32));
  layer.sums = rails * fan_in + 1;
  if (!step.adders) return layer;
  layer.out_rails = step.made_rails().value().count;
  layer.kind = step.adders->kind;
  layer.threshold = step.adders->threshold;
  layer.lowest = std::max(step.adders->floor, -(1 << (layer.kind.bits - 1)));
  return layer;
}

class StreamKernel final : public DeviceKernel {
 public:
  StreamKernel(const Target& target, DeviceQueue& queue, const StreamConv& step, i64 special_sums)
      : target_(target),
        in_(step.input_rails()),
        out_(step.made_rails()),
        frame_(frame_of(step.synapses.shape)),
        layer_(layer_of(step, frame_)),
        length_(step.synapses.weight_source.length),
        outputs_(step.synapses.shape.outputs()),
        special_sums_(special_sums),
        tally_(step.adders ? step.adders->tally : 0),
        turn_(spike_function(target.context, "turn_rails")) {
    CycleBits bits(target.context, queue, step.synapses, stream_filters);
    table_ = bits.whole_table(queue);
    signs_ = bits.signs;
    levels_ = queue.allocate(i64{4} * bits.layer.width * layer_.sums);
    const Buffer scales =
        step.adders ? upload_scales(queue, step.adders->scale, layer_.filters) : Buffer{};
    queue.launch(spike_function(target.context, "tabulate_levels"), levels_.bytes / 4,
                 {scales, bits.offsets, levels_, layer_});
  }

  Cost cost() const override {
    // A word's count takes about as long as a byte of memory traffic.
    const i64 counts =
        i64{layer_.pixels} * parts() * stream_filters * (in_.count * layer_.words + 2);
    Cost cost = streaming_cost(target_, counts + 3 * frame_bytes());
    // A byte for each adder keeps the overflows of a chunk within their tally.
    cost.sample_bytes = std::max(frame_bytes(), outputs_);
    cost.weight_bytes = table_.bytes;
    return cost;
  }

 private:
  i64 parts() const { return ceil_div(layer_.filters, stream_filters); }
  i64 frame_bytes() const { return i64{4} * frame_.words * in_.count; }

  /// Built when a batch first needs it.
  const Function& function(bool special) const {
    std::atomic<const Function*>& built = functions_[special ? 1 : 0];
    if (built != nullptr) return *built;
    const bool unrolls = special && layer_.words <= max_unrolled_words;
    const Recipe recipe{
        embedded_source({"stream_conv.cl"}),
        text("-DSMALL_WINDOW=", flag(unrolls), special ? members_define("LAYER", layer_) : ""),
        false,
        // So that 16 warps fit a compute unit, and hide the wait for each frame.
        unrolls ? 128 : 0};
    built = &target_.context.function(recipe, "stream_conv");
    return *built;
  }

  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    const i64 sequences = batch.sequences(), blocks = Rails::blocks(batch.steps);
    const Buffer frames = queue.allocate(batch.samples * frame_bytes());
    queue.launch(turn_, sequences * blocks * frame_bytes() / 4,
                 {batch.operands[0], frames, rail_batch(in_, batch), frame_});
    Buffer out =
        queue.allocate(out_ ? out_->bytes(sequences, batch.steps) : 4 * batch.samples * outputs_);
    const Buffer was = out_ ? *batch.state : Buffer{};
    const Buffer next = out_ ? queue.allocate(was.bytes) : Buffer{};
    queue.launch(function(batch.samples * outputs_ >= special_sums_),
                 sequences * (out_ ? 1 : blocks) * parts() * layer_.pixels,
                 {frames, table_, signs_, levels_, was, next, out, batch.tallies, tally_,
                  as_uint(batch.steps),
                  Cycles{as_uint(batch.first_step % length_), as_uint(length_)}, layer_});
    if (out_) *batch.state = next;
    return out;
  }

  Target target_;
  Rails in_;
  std::optional<Rails> out_;
  Frame frame_;
  StreamLayer layer_;
  i64 length_, outputs_, special_sums_;
  int tally_;
  const Function& turn_;
  Buffer table_, signs_, levels_;
  mutable std::array<std::atomic<const Function*>, 2> functions_{};
};

}  // namespace

std::unique_ptr<Kernel> prepare_stream(const Target& target, const StreamConv& step,
                                       i64 special_sums) {
  DeviceQueue queue(target.context);
  return std::make_unique<StreamKernel>(target, queue, step, special_sums);
}

std::unique_ptr<Kernel> prepare(const Target& target, const StreamConv& step) {
  // A program of its own takes a while to build, which only a GPU's longer runs repay.
  return prepare_stream(
      target, step,
      target.context.hardware().is_gpu ? i64{1} << 24 : std::numeric_limits<i64>::max());
}

}  // namespace bitspike::detail::gpu
