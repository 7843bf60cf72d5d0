#include "bitspike/cpu/steps/streams/cascade.hpp"

#include <bit>

#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

/// The `column_bits` of a stage whose count is in the stage before.
constexpr int only_column = 31;

Cascade cascade_of(i64 length, i64 columns, int depth, int digit_bits) {
  Cascade cascade;
  i64 most = length;
  for (int shift = (depth - 1) * digit_bits; shift >= 0; shift -= digit_bits) {
    const auto add = [&](int column_bits) {
      cascade.stages.push_back({cascade.entries, columns, shift, column_bits});
      cascade.entries += ((length >> shift) + 1) * columns;
    };
    const bool both_fit = std::bit_width<u64>(most) + shift + 1 <= 32;
    add(shift > 0 && both_fit ? shift + 1 : 0);
    if (shift > 0 && !both_fit) add(only_column);
    most = i64{1} << shift;
    columns = most + 1;
  }
  return cascade;
}

}  // namespace

Cascade Cascade::smallest(i64 length, i64 columns, int depth) {
  Cascade best = cascade_of(length, columns, depth, 1);
  for (int bits = 2; bits <= 16 && i64{1} << (depth - 1) * bits <= length; ++bits) {
    Cascade next = cascade_of(length, columns, depth, bits);
    if (next.entries < best.entries) best = std::move(next);
  }
  return best;
}

Tensor<i32> Cascade::table(const SharedCounts& counts) const {
  std::vector<i32> first_ones = counts.first_ones();
  const i64 length = std::ssize(first_ones);
  const Buffer table = allocate_host(4 * entries);
  i64 outer_cycles = length + 1;
  for (const CascadeStage& stage : stages) {
    const i64 cycles = i64{1} << stage.shift;
    parallel_for(length / outer_cycles + 1, [&](i64 outer) {
      std::vector<u32> before(stage.columns);
      const i64 end = std::min((outer + 1) * outer_cycles, length + 1);
      for (i64 first = outer * outer_cycles; first < end; first += cycles) {
        if (stage.columns > 1024) Heartbeat::checkpoint();
        const auto strip = std::span(first_ones).subspan(first, std::min(cycles, length - first));
        std::vector<i32> within = ones_by_column(strip, stage.columns);
        u32* row = elements<u32>(table) + stage.offset + first / cycles * stage.columns;
        for (i64 i = 0; i < stage.columns; ++i) {
          row[i] = before[i] << stage.column_bits | (stage.column_bits > 0 ? within[i] : 0);
          if (stage.column_bits != only_column) before[i] += within[i];
        }
        if (stage.column_bits == 0) continue;
        for (i32& column : strip) column = within[column]--;
      }
    });
    if (stage.column_bits > 0) outer_cycles = cycles;
  }
  return Tensor<i32>::sharing({entries}, table.handle);
}

}  // namespace bitspike::detail::cpu
