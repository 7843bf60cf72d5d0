#include "bitspike/layers/lowering/moves.hpp"

#include <algorithm>
#include <numeric>

namespace bitspike::detail {
namespace {

/// Null unless the instruction only picks elements of one operand.
const Gather* picking(const Instruction* maker) {
  const auto* step = maker != nullptr ? std::get_if<Gather>(&maker->step) : nullptr;
  if (step == nullptr || maker->operands.size() != 1) return nullptr;
  return std::ranges::count(step->table, Gather::filled) == 0 ? step : nullptr;
}

/// Makes the entries those of the step's operand.
void trace_back(const Transpose& step, std::vector<i32>& entries) {
  const auto rows = static_cast<i32>(step.rows), columns = static_cast<i32>(step.columns);
  for (i32& entry : entries) entry = entry % rows * columns + entry / rows;
}

int picked(Lowering& lowering, std::vector<i32> entries, int value, i64 size) {
  // What closes a loop has no step.
  for (const Instruction* maker = lowering.maker_of(value);
       maker != nullptr && !maker->operands.empty() && !maker->carried_slot;
       maker = lowering.maker_of(value)) {
    const auto* turn = std::get_if<Transpose>(&maker->step);
    if (const Gather* earlier = picking(maker)) {
      const i32* table = earlier->table.data();
      for (i32& entry : entries) entry = table[entry];
      size = earlier->elements(0);
    } else if (turn != nullptr && turn->element_bytes == 4) {
      trace_back(*turn, entries);
    } else {
      break;
    }
    value = maker->operands[0];
  }
  const Shape shape{std::ssize(entries)};
  i32 place = 0;
  if (shape[0] == size && std::ranges::all_of(entries, [&](i32 entry) { return entry == place++; }))
    return value;
  return lowering.emit(Gather{{0, size}, {shape, std::move(entries)}}, {value});
}

}  // namespace

int gathered(Lowering& lowering, const Gather& step, int operand) {
  return picked(lowering, {step.table.begin(), step.table.end()}, operand, step.elements(0));
}

Value laid_out(Lowering& lowering, Value value, AxisOrder layout) {
  if (value.layout == layout || value.streams || picking(lowering.maker_of(value.id)) == nullptr)
    return lowering.in_layout(value, layout);
  const i64 size = element_count(value.shape), channels = value.shape[0], pixels = size / channels;
  std::vector<i32> entries(size);
  std::iota(entries.begin(), entries.end(), 0);
  trace_back(layout == AxisOrder::row_major ? Transpose{pixels, channels, 4}
                                            : Transpose{channels, pixels, 4},
             entries);
  value.id = picked(lowering, std::move(entries), value.id, size);
  value.layout = layout;
  return value;
}

}  // namespace bitspike::detail
