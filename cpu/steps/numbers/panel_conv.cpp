#include "bitspike/cpu/steps/numbers/panel_conv.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Of a block, which may be a piece of one row, as tokens are.
constexpr i64 least_pixels = 48;

}  // namespace

PanelConv::PanelConv(const Isa& isa, const Convolution& shape, const Form& form)
    : isa_(isa),
      shape_(shape),
      form_(form),
      groups_(form.lanewise ? 1 : shape.groups),
      group_panels_(ceil_div(shape.filters / groups_, width())),
      depth_(ceil_div(shape.group_channels(), form.paired ? 2 : 1)),
      pixel_words_(form.lanewise ? depth_ * group_panels_ * width() : depth_),
      panels_(allocate_host(4 * groups_ * group_panels_ * panel_words())) {
  const bool one_to_one = shape.filters == shape.groups && pixel_words_ == shape.channels;
  if (!form.lanewise || (one_to_one && depth_ == 1)) return;
  for (i64 channel = 0; channel < depth_; ++channel) {
    for (i64 lane = 0; lane < group_panels_ * width(); ++lane) {
      const i64 group = std::min<i64>(lane, shape.filters - 1) / shape.group_filters();
      channel_of_word_.push_back(static_cast<i32>(group * depth_ + channel));
    }
  }
}

bool PanelConv::prefers_lanewise(const Isa& isa, const Convolution& shape) {
  return 2 * shape.group_filters() < isa.lanes && shape.groups > 1;
}

Cost PanelConv::cost() const {
  const i64 vector_steps = shape_.output_pixels() * panels_.bytes / 4 / isa_.lanes;
  return {.sample_seconds = form_.vector_seconds * static_cast<double>(vector_steps),
          .weight_bytes = panels_.bytes};
}

/// A block has enough pixels to pay for reading the weights, and few enough to stay in cache.
i64 PanelConv::blocks_for(i64 samples, i64 threads) const {
  constexpr i64 cache_bytes = 256 << 10;
  const i64 pixels = samples * shape_.output_pixels();
  const i64 bytes = 4 * (samples * Frame::pixels(shape_) * pixel_words_ + pixels * step_words());
  const i64 most = ceil_div(pixels, least_pixels);
  const i64 cached = std::min(ceil_div(bytes, cache_bytes), most);
  // Threads divide the larger of the two operands first, since each reads all of the other.
  if (bytes * groups_ > panels_.bytes) return std::min(round_up(cached, threads), most);
  return cached * slices_for(cached * groups_ * group_panels_, threads, threads);
}

Buffer PanelConv::run(Queue& /*queue*/, const Batch& batch) const {
  Buffer result = allocate_host(form_.output_bytes * batch.samples * shape_.outputs());
  const i64 threads = threads_for(static_cast<double>(batch.samples) * cost().sample_seconds);
  const Blocks blocks(shape_, batch.samples, blocks_for(batch.samples, threads), least_pixels);
  const i64 pieces = blocks.count() * groups_;
  const i64 slices = slices_for(pieces, threads, group_panels_);
  parallel_for(
      pieces * slices,
      [&](i64 task) {
        run_task(batch, blocks[task / slices / groups_], task / slices % groups_,
                 part_of(group_panels_, slices, task % slices), elements<char>(result));
      },
      static_cast<int>(threads));
  return result;
}

/// A frame would be a plain copy, as in a dense layer over tokens.
bool PanelConv::reads_in_place() const {
  const auto is_pointwise = [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before + axis.pad_after == 0;
  };
  return is_pointwise(shape_.rows) && is_pointwise(shape_.columns) && shape_.groups == 1 &&
         form_.input_bytes == 4 && !form_.paired;
}

void PanelConv::stage(const Batch& batch, i64 group, const Frame& frame) const {
  const Stage copy = isa_.arithmetic.stage[form_.input_bytes == 1][form_.paired];
  const i64 channels = shape_.channels / groups_;
  const i64 stride = pixel_words_ * (form_.paired ? 2 : 1);
  std::vector<u32> plain(channel_of_word_.empty() ? 0 : channels);
  frame.fill([&](i64 sample, i64 pixel, i64 count, u32* to) {
    const i64 first = sample * shape_.inputs() + pixel * shape_.channels + group * channels;
    const char* from = elements<char>(batch.operands[0]) + first * form_.input_bytes;
    if (plain.empty()) {
      const bool one_run = groups_ == 1 && stride == channels;
      copy(from,
           one_run ? Rows{1, count * channels, 0, 0}
                   : Rows{count, channels, shape_.channels, stride},
           form_.input_zero, to);
      return;
    }
    for (; count > 0; --count, from += channels * form_.input_bytes) {
      copy(from, {1, channels, 0, 0}, form_.input_zero, plain.data());
      for (const i32 channel : channel_of_word_) *to++ = plain[channel];
    }
  });
}

void PanelConv::run_task(const Batch& batch, const Block& block, i64 group, Range panels,
                         char* out) const {
  const Frame frame(shape_, block, pixel_words_);
  const u32* image = frame.data();
  if (reads_in_place()) {
    image = elements<u32>(batch.operands[0]) + block.first_pixel(shape_) * pixel_words_;
  } else {
    stage(batch, group, frame);
  }
  const std::vector<i64> steps = frame.steps({0, pixel_words_}, pixel_words_ / depth_);
  const i64 pixels = block.pixels();
  const Buffer scratch = allocate_host(4 * pixels * scratch_words * step_words());
  const u32* start = elements<u32>(panels_) + group * group_panels_ * panel_words();
  const Range filters{group * (shape_.filters / groups_), shape_.filters / groups_};
  const i64 first_output = block.first_pixel(shape_) * shape_.filters + filters.first;
  const Tile<u32> tile{image,
                       frame.outputs().data(),
                       pixels,
                       steps.data(),
                       std::ssize(steps),
                       start + step_words(),
                       elements<u32>(scratch)};
  multiply(
      part({batch, tile, frame.words(), start, filters, out + first_output * form_.output_bytes},
           panels.first, panels.count));
}

PanelConv::Job PanelConv::part(const Job& job, i64 first, i64 count) const {
  const i64 skipped = first * width();
  Job part = job;
  part.tile.image += form_.lanewise ? skipped : 0;
  part.tile.panel += first * panel_words();
  part.start += first * panel_words();
  part.filters = {job.filters.first + skipped,
                  std::min(count * width(), job.filters.count - skipped)};
  part.out = static_cast<char*>(job.out) + skipped * form_.output_bytes;
  return part;
}

}  // namespace bitspike::detail::cpu
