#include "bitspike/core/steps/generator_bank.hpp"

#include <algorithm>
#include <numeric>

#include "bitspike/core/steps/streams.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {

void GeneratorBank::list(i64 index, i64 streams, u32* starts, i32* rotations) const {
  const i64 period = source.sequence.size(), bits = source.bits;
  const auto wrapped = [](i64 value, i64 end) { return value < end ? value : value - end; };
  if (count == 1) {
    std::fill_n(starts, streams, start(0));
    std::fill_n(rotations, streams, 0);
    return;
  }
  for (i64 own = index % count; streams > 0; own = 0) {
    const i64 some = std::min(streams, count - own), step = stride;
    std::fill_n(rotations, some, 0);
    for (i64 i = 0, turn = rotation > 0 ? own * rotation % bits : 0; rotation > 0 && i < some;
         ++i) {
      rotations[i] = static_cast<i32>(turn);
      turn = wrapped(turn + rotation, bits);
    }
    if (period == 0) std::iota(starts, starts + some, own);
    for (i64 i = 0, at = period > 0 ? (first + own * step) % period : 0; period > 0 && i < some;
         ++i) {
      starts[i] = places.size() > 0 ? wrapped(at + places[own + i], period) : at;
      at = wrapped(at + step, period);
    }
    starts += some;
    rotations += some;
    streams -= some;
  }
}

u32 GeneratorBank::start(i64 index) const {
  const i64 own = index % count;
  if (!source.shared()) return own;
  return (first + (places.size() > 0 ? places[own] : 0) + own * stride) % source.sequence.size();
}

Generate generate_step(const GeneratorBank& bank, i64 streams, const std::function<i64(i64)>& index,
                       int rails) {
  std::vector<u32> starts(streams);
  std::vector<i32> rotations(bank.rotation > 0 ? streams : 0);
  parallel_ranges(streams, 1e-8, [&](Range some) {
    for (i64 i = some.first; i < some.end(); ++i) {
      const i64 own = index(i) % bank.count;
      starts[i] = bank.start(own);
      if (bank.rotation > 0)
        rotations[i] = static_cast<i32>(own * bank.rotation % bank.source.bits);
    }
  });
  const Shape turned{std::ssize(rotations)};
  return {streams,
          bank.source,
          rails,
          false,
          {{streams}, std::move(starts)},
          {turned, std::move(rotations)}};
}

}  // namespace bitspike::detail
