// The float32 convolution. A panel starts with its filters' biases.

#include <bit>

#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/numbers/panel_conv.hpp"

namespace bitspike::detail::cpu {
namespace {

class RealKernel final : public PanelConv {
 public:
  RealKernel(const Isa& isa, const RealConv& step)
      : PanelConv(isa, step.shape, form_for(isa, step.shape)), relu_(step.relu) {
    pack([&](i64 filter) { return std::bit_cast<u32>(step.bias[filter]); },
         [&](i64 index, i64 /*channel*/, int /*part*/) {
           return std::bit_cast<u32>(step.weights[index]);
         });
  }

 private:
  static Form form_for(const Isa& isa, const Convolution& shape) {
    return {.lanewise = prefers_lanewise(isa, shape),
            .vectors = shape.group_filters() > isa.lanes ? 2 : 1,
            .vector_seconds = 2e-10};
  }

  void multiply(const Job& job) const override {
    const auto products =
        form_.lanewise ? isa_.arithmetic.multiply_lanes : isa_.multiply_reals[form_.vectors - 1];
    for (i64 panel = multiply_sparse(job); panel < panels_in(job); ++panel) {
      const Job one = part(job, panel);
      products(tile_of(one), reals(one.start));
      finish(one);
    }
  }

  /// Skips inputs of zero, if that pays. Returns how many of the panels it has done.
  i64 multiply_sparse(const Job& job) const {
    const i64 panels = panels_in(job) / sparse_panels * sparse_panels;
    if (panels == 0 || form_.lanewise || shape_.group_channels() % sparse_channels != 0) return 0;
    const Buffer marks = allocate_host(job.image_words / 8);
    const i64 marked =
        isa_.arithmetic.mark_inputs(tile_of(job), job.image_words, elements<u32>(marks));
    const i64 products = job.tile.row_count * job.tile.step_count;
    if (static_cast<double>(marked) >
        isa_.arithmetic.sparse_density * static_cast<double>(products))
      return 0;
    for (i64 panel = 0; panel < panels; panel += sparse_panels) {
      const Job some = part(job, panel, sparse_panels);
      isa_.arithmetic.multiply_marked(
          {tile_of(some), reals(some.start), panel_words(), elements<u32>(marks)});
      finish(some);
    }
    return panels;
  }

  void finish(const Job& job) const {
    isa_.store_reals(reals(job.tile.sums), job.tile.row_count, panels_in(job) * width(),
                     job.filters.count, relu_, static_cast<float*>(job.out), shape_.filters);
  }

  static const float* reals(const u32* words) { return reinterpret_cast<const float*>(words); }

  static Tile<float> tile_of(const Job& job) {
    const auto& [image, rows, row_count, steps, step_count, panel, sums] = job.tile;
    return {reals(image),
            rows,
            row_count,
            steps,
            step_count,
            reals(panel),
            reinterpret_cast<float*>(sums)};
  }

  static_assert(sparse_panels <= scratch_words);
  bool relu_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const RealConv& step) {
  return std::make_unique<RealKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
