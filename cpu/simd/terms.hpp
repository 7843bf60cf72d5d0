// The multipliers of `GateConv`. Lanes are filters, and each holds one span of cycles.
#pragma once

#include "bitspike/cpu/simd/trees.hpp"

namespace bitspike::detail::cpu::simd {

/// So many terms of a tile wait in the first-level cache for their adder.
template <class Simd>
constexpr int held_terms = Simd::lanes > 8 ? 32 : 64;

/// One term of each row of a tile.
template <class Simd>
using TermRows = typename Simd::Words[gate_rows];

/// Terms `first` to `first + count` of one span, for the tile that starts at `row`.
struct TermRange {
  i64 row, span, first, count;
};

static BS_INLINE i64 term_count(const GateTile& tile) {
  return ((tile.step_count - 1) / tile.term_steps + 1) * tile.group_terms;
}

/// The most terms that are made at a time, which are those of whole groups.
template <class Simd>
static BS_INLINE i64 terms_at_once(const GateTile& tile) {
  static_assert(held_terms<Simd> >= GateConv::max_group_limit);
  if (tile.group_terms == 1) return held_terms<Simd>;
  return held_terms<Simd> - held_terms<Simd> % tile.group_terms;
}

static BS_INLINE i64 rows_from(const GateTile& tile, i64 row) {
  return smaller<i64>(gate_rows, tile.row_count - row);
}

/// A tile that lacks rows repeats its last one.
static BS_INLINE const u32* inputs_of(const GateTile& tile, i64 row, i64 span) {
  return tile.image + span * tile.image_stride + tile.rows[smaller(row, tile.row_count - 1)];
}

/// `multiplier(step)` gives a function from an input's address to its product.
template <class Simd, int fixed, class Multiplier>
static BS_INLINE void or_products(const GateTile& tile, TermRange range, TermRows<Simd>* out,
                                  const Multiplier& multiplier) {
  const u32* inputs[gate_rows];
  BS_UNROLL for (int r = 0; r < gate_rows; ++r) {
    inputs[r] = inputs_of(tile, range.row + r, range.span);
  }
  const i64 each = fixed > 0 ? fixed : tile.term_steps;
  const i64 end = smaller((range.first + range.count) * each, tile.step_count);
  const i64* steps = tile.steps;
  for (i64 step = range.first * each; step < end; ++out) {
    typename Simd::Words terms[gate_rows] = {};
    const auto advance = [&]() BS_INLINE_LAMBDA {
      const auto product = multiplier(step);
      const i64 at = steps[step];
      BS_UNROLL for (int r = 0; r < gate_rows; ++r) terms[r] |= product(inputs[r] + at);
    };
    if constexpr (fixed > 0) {
      BS_UNROLL for (int i = 0; i < fixed; ++i, ++step) advance();
    } else {
      for (const i64 last = smaller(step + each, end); step < last; ++step) advance();
    }
    BS_UNROLL for (int r = 0; r < gate_rows; ++r)(*out)[r] = terms[r];
  }
}

/// `each` is the tile's `term_steps`, or 0 for any.
template <class Simd, int each>
static void and_terms(const GateTile& tile, TermRange range, TermRows<Simd>* out) {
  const u32* panel = tile.panel + (tile.first_span + range.span) * tile.step_count * Simd::lanes;
  or_products<Simd, each>(tile, range, out, [panel](i64 step) BS_INLINE_LAMBDA {
    const auto weights = loaded_once(load<typename Simd::Words>(panel + step * Simd::lanes));
    return [weights](const u32* input)
               BS_INLINE_LAMBDA { return loaded_once(Simd::template repeat<1>(input)) & weights; };
  });
}

/// These terms are transposed: a vector holds a line for each cycle.
template <class Simd>
static void deposit_terms(const GateTile& tile, TermRange range, TermRows<Simd>* out) {
  const auto* panel = reinterpret_cast<const typename Simd::Line*>(tile.panel);
  or_products<Simd, 0>(tile, range, out, [panel](i64 step) BS_INLINE_LAMBDA {
    return [lines = panel + step * run_lines](const u32* input) BS_INLINE_LAMBDA {
      return Simd::pick_lines(lines, *reinterpret_cast<const Deposit*>(input));
    };
  });
}

template <class Simd>
static void or_terms(const GateTile& tile, TermRange range, TermRows<Simd>* out) {
  if (tile.conditional) {
    deposit_terms<Simd>(tile, range, out);
  } else if (tile.term_steps == 1) {
    and_terms<Simd, 1>(tile, range, out);
  } else if (tile.term_steps == 2 && tile.step_count % 2 == 0) {
    and_terms<Simd, 2>(tile, range, out);
  } else {
    and_terms<Simd, 0>(tile, range, out);
  }
}

/// ORs products into one term of a thermometer, and leaves them the ones that found it full.
template <class Simd>
static BS_INLINE void fill_term(TermRows<Simd>& term, TermRows<Simd>* products, i64 count) {
  TermRows<Simd> full;
  BS_UNROLL for (int r = 0; r < gate_rows; ++r) full[r] = term[r];
  BS_NO_UNROLL for (i64 i = 0; i < count; ++i) {
    BS_UNROLL for (int r = 0; r < gate_rows; ++r) {
      const auto product = products[i][r];
      products[i][r] = product & full[r];
      full[r] |= product;
    }
  }
  BS_UNROLL for (int r = 0; r < gate_rows; ++r) term[r] = full[r];
}

/// The terms of OR-n. Apart from its caller, so that OR does not pay for its stack.
template <class Simd>
[[gnu::noinline]] static void thermometer_terms(const GateTile& tile, TermRange range,
                                                TermRows<Simd>* out) {
  constexpr i64 held_products = held_terms<Simd> / 2;
  TermRows<Simd> products[held_products];
  GateTile ungrouped = tile;
  ungrouped.term_steps = tile.product_steps;
  const i64 group = tile.term_steps / tile.product_steps, n = tile.group_terms;
  const i64 end =
      smaller((range.first + range.count) / n * group, tile.step_count / tile.product_steps);
  __builtin_memset(out, 0, range.count * sizeof *out);
  for (i64 first = range.first / n * group, left = group; first < end; first += held_products) {
    const i64 count = smaller(held_products, end - first);
    or_terms<Simd>(ungrouped, {range.row, range.span, first, count}, products);
    for (i64 done = 0; done < count;) {
      const i64 some = smaller(left, count - done);
      for (i64 k = 0; k < n; ++k) fill_term<Simd>(out[k], products + done, some);
      done += some;
      left -= some;
      if (left > 0) continue;
      left = group;
      out += n;
    }
  }
}

template <class Simd>
[[gnu::noinline]] static void tree_terms(const GateTile& tile, TermRange range,
                                         TermRows<Simd>* out) {
  GateTile ungrouped = tile;
  ungrouped.term_steps = tile.product_steps;
  const auto multiply = [&](i64 first, i64 count, TermRows<Simd>* products) {
    or_terms<Simd>(ungrouped, {range.row, range.span, first, count}, products);
  };
  for (i64 term = 0; term < range.count; term += tile.group_terms) {
    run_tree(tile.tree, (range.first + term) / tile.group_terms * tile.tree->products,
             tile.step_count / tile.product_steps, out + term, multiply);
  }
}

/// `range.first` is a multiple of `terms_at_once`. A pair's gate replaces both terms, so it counts
/// twice.
template <class Simd>
static void make_terms(const GateTile& tile, TermRange range, TermRows<Simd>* out) {
  if (tile.tree != nullptr) return tree_terms<Simd>(tile, range, out);
  if (tile.group_terms > 1) return thermometer_terms<Simd>(tile, range, out);
  or_terms<Simd>(tile, range, out);
  if (!tile.pairs) return;
  for (i64 term = 0; term + 1 < range.count; term += 2) {
    auto *first = out[term], *second = out[term + 1];
    BS_UNROLL for (int r = 0; r < gate_rows; ++r) {
      first[r] = second[r] = term % 4 == 0 ? first[r] & second[r] : first[r] | second[r];
    }
  }
}

}  // namespace bitspike::detail::cpu::simd
