#include <cstring>

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Where the taps of an output pixel that are inside the image begin.
void list_taps(const Window& window, int y, int x, std::vector<i64>& taps) {
  taps.clear();
  for (int ky = 0; ky < window.rows.kernel; ++ky) {
    const i64 row = window.rows.input(y, ky);
    for (int kx = 0; window.rows.contains(static_cast<int>(row)) && kx < window.columns.kernel;
         ++kx) {
      const int column = window.columns.input(x, kx);
      if (window.columns.contains(column))
        taps.push_back((row * window.columns.size + column) * window.channels);
    }
  }
}

/// One block of one sequence.
void pool_block(const Isa& isa, const RunningMaximum& step, const u32* in, i32* counts, u32* out,
                double seconds) {
  const Window& window = step.window;
  const i64 inputs = step.input_rails().elements, outputs = step.made_rails().elements;
  const bool is_signed = step.rails == 2;
  parallel_ranges(window.rows.outputs, seconds / window.rows.outputs, [&](Range rows) {
    std::vector<i64> taps;
    u32* rises = out + rows.first * window.columns.outputs * window.channels;
    for (auto y = static_cast<int>(rows.first); y < rows.end(); ++y) {
      for (int x = 0; x < window.columns.outputs; ++x, rises += window.channels) {
        list_taps(window, y, x, taps);
        isa.spikes.rails.maximum({counts, in, is_signed ? in + inputs : nullptr, taps.data(),
                                  std::ssize(taps), window.channels, rises,
                                  is_signed ? rises + outputs : nullptr});
      }
    }
  });
  isa.spikes.rails.add_ones(in, 1, inputs, counts);
  if (is_signed) isa.spikes.rails.add_ones(in + inputs, -1, inputs, counts);
}

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const RunningMaximum& step) {
  const Rails in = step.input_rails(), out = step.made_rails();
  const Cost cost{.sample_seconds =
                      element_seconds * static_cast<double>(out.elements * step.window.taps())};
  return as_kernel(cost, [=, &isa](Queue& /*queue*/, const Batch& batch) {
    Buffer result = allocate_host(out.bytes(batch.sequences(), batch.steps));
    const Buffer counts = allocate_host(batch.state->bytes);
    std::memcpy(counts.handle.get(), batch.state->handle.get(), counts.bytes);
    const i64 blocks = Rails::blocks(batch.steps);
    const double seconds = Rails::block_steps * cost.sample_seconds;
    parallel_ranges(batch.sequences(), seconds * static_cast<double>(blocks), [&](Range some) {
      for (i64 block = some.first * blocks; block < some.end() * blocks; ++block) {
        pool_block(isa, step, operand<u32>(batch) + block * in.block_words(),
                   elements<i32>(counts) + block / blocks * in.elements,
                   elements<u32>(result) + block * out.block_words(), seconds);
      }
    });
    *batch.state = counts;
    return result;
  });
}

}  // namespace bitspike::detail::cpu
