// The float32 convolution: panels of filters, packed once, times the frames of blocks.

#include <cstring>

#include "bitspike/core/cpu/blocks.hpp"
#include "bitspike/core/cpu/drivers.hpp"
#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail::cpu {
namespace {

class RealKernel final : public Kernel {
 public:
  RealKernel(const Isa& isa, const RealConv& step)
      : isa_(isa),
        shape_(step.shape),
        relu_(step.relu),
        vectors_(shape_.group_filters() > isa.lanes ? 2 : 1),
        width_(vectors_ * isa.lanes),
        group_panels_(ceil_div(shape_.group_filters(), width_)),
        frame_bytes_(4 * Frame::pixels(shape_) * shape_.group_channels()),
        panels_(allocate(4 * shape_.groups * group_panels_ * panel_size())) {
    parallel_ranges(shape_.groups * group_panels_, 1e-9 * static_cast<double>(panel_size()),
                    [&](Range panels) {
                      for (i64 panel = panels.first; panel < panels.end(); ++panel)
                        pack(step, panel);
                    });
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate(4 * batch.samples * shape_.outputs());
    const i64 threads = threads_for(static_cast<double>(batch.samples) * cost().sample_seconds);
    // A block has enough pixels to pay for reading the weights, and few enough to stay in cache.
    constexpr i64 cache_bytes = 128 << 10;
    constexpr i64 least_pixels = 48;
    const i64 pixels = batch.samples * shape_.output_pixels();
    const i64 cached = ceil_div(batch.samples * frame_bytes_ + 4 * pixels * width_, cache_bytes);
    const Blocks blocks(shape_, batch.samples,
                        std::min(round_up(cached, threads), ceil_div(pixels, least_pixels)));
    const i64 pieces = blocks.count() * shape_.groups;
    const i64 slices = slices_for(pieces, threads, group_panels_);
    parallel_for(
        pieces * slices,
        [&](i64 task) {
          multiply(batch, blocks[task / slices / shape_.groups], task / slices % shape_.groups,
                   part_of(group_panels_, slices, task % slices), elements<float>(result));
        },
        static_cast<int>(threads));
    return result;
  }

  Cost cost() const override {
    const i64 vector_steps = shape_.output_pixels() * panels_.bytes / 4 / isa_.lanes;
    return {.sample_seconds = 2.5e-10 * static_cast<double>(vector_steps),
            .weight_bytes = panels_.bytes};
  }

 private:
  /// The biases, and then the weights in the order of summation.
  i64 panel_size() const { return (1 + shape_.fan_in()) * width_; }

  Range filters_of(i64 panel) const {
    const i64 first = panel % group_panels_ * width_;
    return {panel / group_panels_ * shape_.group_filters() + first,
            std::min(width_, shape_.group_filters() - first)};
  }

  void pack(const RealConv& step, i64 panel) const {
    float* to = elements<float>(panels_) + panel * panel_size();
    std::fill_n(to, panel_size(), 0.0F);
    const Range filters = filters_of(panel);
    std::copy_n(step.bias.data() + filters.first, filters.count, to);
    const i64 fan_in = shape_.fan_in();
    for (i64 tap = 0; tap < shape_.taps(); ++tap) {
      for (i64 channel = 0; channel < shape_.group_channels(); ++channel) {
        const float* from = &step.weights[filters.first * fan_in + channel * shape_.taps() + tap];
        to += width_;
        for (i64 filter = 0; filter < filters.count; ++filter) to[filter] = from[filter * fan_in];
      }
    }
  }

  void multiply(const Batch& batch, const Block& block, i64 group, Range panels, float* out) const {
    const i64 channels = shape_.group_channels();
    const Frame frame(shape_, block, channels);
    frame.fill([&](i64 sample, i64 pixel, i64 count, u32* to) {
      const float* from = elements<float>(batch.operands[0]) + sample * shape_.inputs() +
                          pixel * shape_.channels + group * channels;
      const i64 run = shape_.groups == 1 ? count : 1;
      for (i64 at = 0; at < count; at += run) {
        std::memcpy(to + at * channels, from + at * shape_.channels, 4 * run * channels);
      }
    });
    const std::vector<i64> steps = frame.steps({0, channels});
    const i64 pixels = block.pixels(shape_);
    const Buffer sums = allocate(4 * pixels * width_);
    out += block.first_pixel(shape_) * shape_.filters;
    for (i64 index = panels.first; index < panels.end(); ++index) {
      const i64 panel = group * group_panels_ + index;
      const float* bias = elements<float>(panels_) + panel * panel_size();
      isa_.multiply_reals[vectors_ - 1](
          {reinterpret_cast<const float*>(frame.data()), frame.outputs().data(), pixels,
           steps.data(), std::ssize(steps), bias + width_, elements<float>(sums)},
          bias);
      const Range filters = filters_of(panel);
      isa_.store_reals(elements<float>(sums), pixels, width_, filters.count, relu_,
                       out + filters.first, shape_.filters);
    }
  }

  const Isa& isa_;
  Convolution shape_;
  bool relu_;
  i64 vectors_, width_, group_panels_, frame_bytes_;
  Buffer panels_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const RealConv& step) {
  return std::make_unique<RealKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
