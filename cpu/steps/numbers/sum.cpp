// Sums along an axis. A pass adds up pieces whose length is a power of two, and so a branch of the
// tree; further passes add up what that leaves.

#include <bit>

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// A piece has at most so many elements, and stays in cache from its second fold on.
constexpr i64 piece_elements = i64{1} << 15;
/// Shorter rows are transposed, so that the lanes hold many of them.
constexpr i64 long_row = 256;

class SumKernel final : public Kernel {
 public:
  SumKernel(const Isa& isa, const Sum& step)
      : isa_(isa),
        step_(step),
        total_bytes_(step.of == Sum::Of::reals ? 4 : 8),
        first_fold_(isa.arithmetic.fold[static_cast<int>(step.of)]),
        next_fold_(step.of == Sum::Of::reals ? first_fold_ : isa.arithmetic.fold_totals) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const i64 outer = batch.samples * step_.outer;
    if (step_.inner == 1 && step_.length < long_row) return add_short_rows(batch, outer);
    const i64 columns = std::min<i64>(step_.inner, max_fold_columns);
    const auto piece = static_cast<i64>(std::bit_floor(static_cast<u64>(piece_elements / columns)));
    Buffer sums = pass(first_fold_, batch.operands[0], 4, outer, step_.length, piece);
    for (i64 left = ceil_div(step_.length, piece); left > 1; left = ceil_div(left, piece)) {
      sums = pass(next_fold_, sums, total_bytes_, outer, left, piece);
    }
    return sums;
  }

  Cost cost() const override {
    const i64 count = step_.outer * step_.length * step_.inner;
    return {.sample_bytes = count / 4, .sample_seconds = seconds(count)};
  }

 private:
  static double seconds(i64 count) { return element_seconds * static_cast<double>(count); }

  /// Folds a piece until one row is left.
  void add_piece(Fold fold, const void* in, Rows rows, char* out) const {
    alignas(64) u64 scratch[2][piece_elements / fold_rows];
    for (int side = 0; rows.count > fold_rows; side = 1 - side, fold = next_fold_) {
      fold(in, rows, scratch[side]);
      in = scratch[side];
      rows = {ceil_div(rows.count, fold_rows), rows.columns, rows.columns, rows.columns};
    }
    fold(in, rows, out);
  }

  /// (outer, length, inner) -> (outer, pieces, inner).
  Buffer pass(Fold fold, const Buffer& in, i64 bytes, i64 outer, i64 length, i64 piece) const {
    const i64 inner = step_.inner;
    const i64 pieces = ceil_div(length, piece);
    Buffer result = allocate_host(outer * pieces * inner * total_bytes_);
    const auto add = [&](i64 line, Range columns) {
      const i64 first = pieces == 1 ? 0 : line % pieces * piece;
      const i64 from = ((pieces == 1 ? line : line / pieces) * length + first) * inner;
      for (i64 at = columns.first; at < columns.end(); at += max_fold_columns) {
        const i64 count = std::min<i64>(max_fold_columns, columns.end() - at);
        add_piece(fold, elements<char>(in) + (from + at) * bytes,
                  {std::min(piece, length - first), count, inner, count},
                  elements<char>(result) + (line * inner + at) * total_bytes_);
      }
    };
    parallel_ranges(outer * pieces * inner, seconds(std::min(piece, length)),
                    [&](Range range) { by_periods(range, inner, add); });
    return result;
  }

  Buffer add_short_rows(const Batch& batch, i64 outer) const {
    constexpr i64 room = 16 * long_row;
    const i64 length = step_.length;
    const i64 most = std::min<i64>(room / length / 16 * 16, max_fold_columns - 16);
    Buffer result = allocate_host(outer * total_bytes_);
    parallel_ranges(outer, seconds(2 * length), [&](Range range) {
      alignas(64) u32 lines[room];
      for (i64 at = range.first; at < range.end(); at += most) {
        const i64 count = std::min(most, range.end() - at);
        isa_.transpose(operand<u32>(batch) + at * length, length, lines, count, count, length, 1);
        add_piece(first_fold_, lines, {length, count, count, count},
                  elements<char>(result) + at * total_bytes_);
      }
    });
    return result;
  }

  const Isa& isa_;
  Sum step_;
  i64 total_bytes_;
  Fold first_fold_, next_fold_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Sum& step) {
  return std::make_unique<SumKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
