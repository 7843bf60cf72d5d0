// The integer convolution. Its tiles add in 32 bits, for as many steps as cannot overflow them.

#include <cstdlib>

#include "bitspike/core/steps/int_conv.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/numbers/panel_conv.hpp"

namespace bitspike::detail::cpu {
namespace {

/// A weight that is split is `low + 256 * high`, with both within this.
constexpr i32 part_top = 128;

/// How to compute the sums, from what the weights allow them to reach.
struct Method {
  explicit Method(const IntConv& step) {
    i64 weight_top = 1;
    for (const i32 weight : step.weights) weight_top = std::max<i64>(weight_top, std::abs(weight));
    const i64 reach = largest_sum(step);
    const i64 top = std::max(step.top, 1);
    const i64 half_range = step.accumulator ? i64{1} << (step.accumulator->bits - 1) : 0;
    limited = step.accumulator && reach >= half_range;
    wide = limited ? half_range + top * weight_top > INT32_MAX : reach > INT32_MAX;
    constexpr i64 least_run = 16;
    split = wide && !limited && INT32_MAX / (2 * top * weight_top) < least_run;
    run = INT32_MAX / (2 * top * (split ? part_top : weight_top));
  }

  bool limited;  ///< the accumulator can overflow, so each product is added on its own
  bool wide;     ///< the sums need 64 bits
  bool split;
  i64 run;  ///< of steps that 32 bits hold, if the sums are wide
};

class IntKernel final : public PanelConv {
 public:
  IntKernel(const Isa& isa, const IntConv& step, const Method& method)
      : PanelConv(isa, step.shape, form_for(isa, step, method)),
        method_(method),
        accumulator_(step.accumulator),
        int8_(step.int8) {
    const auto part_of_weight = [&](i64 index, int part) {
      const i32 weight = step.weights[index];
      const i32 high = method.split ? (weight + part_top) >> 8 : 0;
      return static_cast<u32>(part == 0 ? weight - 256 * high : high);
    };
    const i64 channels = shape_.group_channels();
    pack([](i64) { return 0; },
         [&](i64 index, i64 channel, int part) {
           const u32 first = part_of_weight(index, part);
           if (form_.lanewise || method.limited) return first;
           const u32 second =
               channel + 1 < channels ? part_of_weight(index + shape_.taps(), part) : 0;
           return (first & 0xFFFF) | second << 16;
         });
  }

 private:
  static Form form_for(const Isa& isa, const IntConv& step, const Method& method) {
    const bool lanewise = prefers_lanewise(isa, step.shape);
    const bool pairs = !lanewise && !method.limited;
    return {.lanewise = lanewise,
            // A single channel stays a whole word, whose upper half meets a weight of zero.
            .paired = pairs && step.shape.group_channels() > 1,
            .vectors = pairs && !method.split && step.shape.group_filters() > isa.lanes ? 2 : 1,
            .parts = method.split ? 2 : 1,
            .input_bytes = step.int8 ? 1 : 4,
            .output_bytes = static_cast<int>(output_bytes(step) / step.shape.outputs()),
            .input_zero = step.int8 ? step.int8->input_zero : 0,
            .vector_seconds = pairs ? 2.5e-10 : 8e-10};
  }

  void multiply(const Job& job) const override {
    for (i64 panel = 0; panel < panels_in(job); ++panel) multiply_panel(part(job, panel));
  }

  void multiply_panel(const Job& job) const {
    const SumKernels& kernels = isa_.arithmetic.sums[method_.wide];
    const Tile<u32>& tile = job.tile;
    const auto products =
        isa_.arithmetic.multiply_integers[form_.lanewise][form_.vectors * form_.parts - 1];
    void* sums = tile.sums + (method_.wide ? tile.row_count * step_words() : 0);
    if (method_.limited && accumulator_) {
      const auto& [bits, wraps, tally] = *accumulator_;
      add_to_tally(
          job.batch, tally,
          kernels.multiply_limited({tile, job.filters.count, bits, wraps, form_.lanewise, sums}));
    } else if (method_.wide) {
      auto* totals = static_cast<i64*>(sums);
      std::fill_n(totals, tile.row_count * width(), 0);
      for (i64 first = 0; first < tile.step_count; first += method_.run) {
        Tile<u32> run = tile;
        run.steps += first;
        run.step_count = std::min(method_.run, tile.step_count - first);
        run.panel += first * step_words();
        products(run, job.start);
        isa_.arithmetic.widen(tile.sums, method_.split, totals, tile.row_count * width());
      }
    } else {
      products(tile, job.start);
    }

    const Rows rows{tile.row_count, job.filters.count, width(), shape_.filters};
    if (int8_) {
      const i64 first = job.filters.first;
      kernels.store_int8(
          sums, rows,
          {&int8_->multiplier[first], &int8_->bias[first], int8_->shift, int8_->output_zero},
          static_cast<std::int8_t*>(job.out));
    } else {
      kernels.store[form_.output_bytes == 8](sums, rows, job.out);
    }
  }

  Method method_;
  std::optional<IntConv::Accumulator> accumulator_;
  std::optional<IntConv::Int8> int8_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const IntConv& step) {
  return std::make_unique<IntKernel>(isa, step, Method(step));
}

}  // namespace bitspike::detail::cpu
