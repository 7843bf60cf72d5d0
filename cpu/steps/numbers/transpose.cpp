#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& isa, const Transpose& step) {
  const i64 size = step.element_bytes;
  const bool by_rows = step.rows > step.columns;
  const i64 units = by_rows ? step.rows : step.columns;
  const i64 sample_bytes = step.rows * step.columns * size;
  const auto task = [=, &isa](const Batch& batch, Range range, const Buffer& result) {
    by_periods(range, units, [&](i64 sample, Range within) {
      const Range rows = by_rows ? within : Range{0, step.rows};
      const Range columns = by_rows ? Range{0, step.columns} : within;
      const i64 from = sample * sample_bytes + (rows.first * step.columns + columns.first) * size;
      const i64 to = sample * sample_bytes + (columns.first * step.rows + rows.first) * size;
      if (size == 1) {
        isa.arithmetic.transpose_bytes(operand<char>(batch) + from,
                                       {rows.count, columns.count, step.columns, step.rows},
                                       elements<char>(result) + to);
      } else {
        isa.transpose(operand<u32>(batch) + from / 4, step.columns, elements<u32>(result) + to / 4,
                      step.rows, rows.count, columns.count, size / 4);
      }
    });
  };
  const i64 unit_words = ceil_div(std::min(step.rows, step.columns) * size, 4);
  return std::make_unique<UnitKernel>(step, units,
                                      2 * element_seconds * static_cast<double>(unit_words), task);
}

}  // namespace bitspike::detail::cpu
