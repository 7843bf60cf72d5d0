#include "bitspike/cpu/steps/streams/encoder.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& isa, const Generate& step) {
  const Source& source = step.source;
  const bool placed = step.starts.size() > 0, rotates = step.rotations.size() > 0;
  const i64 period = source.shared() ? source.sequence.size() : i64{1} << 32;
  const i64 advance = source.shared() ? step.advance : 0;
  const i64 last_start = advance > 0 ? period : placed ? std::ranges::max(step.starts) : 0;
  WindowEncoder made(isa, source, last_start, rotates, step.streams);
  // A sample is one plane of streams with their rails side by side, or a plane for each rail.
  const int planes = step.rails_first ? step.rails : 1, rails = step.rails / planes;
  const double seconds = rails * made.stream_seconds();
  auto task = [=, encoder = std::move(made)](const Batch& batch, Range range,
                                             const Buffer& result) {
    constexpr i64 most = 256;
    by_pieces(range, step.streams, most / rails, [&](i64 plane, Range some, i64 at) {
      const i64 row = plane / planes, count = some.count * rails;
      const i32* in = operand<i32>(batch) + row * step.streams + some.first;
      const i32 sign = plane % planes == 0 ? 1 : -1, top = step.source.top();
      u32 levels[most], starts[most];
      i32 rotations[most] = {};
      for (i64 i = 0; i < some.count; ++i) levels[i * rails] = std::clamp(sign * in[i], 0, top);
      for (i64 i = 1; rails == 2 && i < count; i += 2) levels[i] = std::clamp(-in[i / 2], 0, top);
      const i64 moved = advance > 0 ? batch.sample_of(row) % period * advance % period : 0;
      for (i64 i = 0; (placed || !step.source.shared()) && i < count; ++i) {
        const i64 stream = some.first + (i >> (rails - 1));
        const i64 start = placed ? step.starts[stream] + moved : stream;
        starts[i] = start < period ? start : start - period;
        if (rotates) rotations[i] = step.rotations[stream];
      }
      encoder.encode(levels, starts, rotations, count, moment_of(batch, row),
                     elements<u64>(result) + at * rails * step.source.words());
    });
  };
  return std::make_unique<UnitKernel>(step, planes * step.streams, seconds, std::move(task));
}

}  // namespace bitspike::detail::cpu
