// The product of two computed values, by the kernels of dense layers. The second operand takes the
// place of the weights, and is packed again for each matrix.

#include <cstring>

#include "bitspike/cpu/steps/streams/row_tables.hpp"
#include "bitspike/cpu/steps/streams/signed_product.hpp"
#include "bitspike/cpu/steps/streams/table_choice.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// One matrix, as a layer whose pixels are the rows.
Convolution as_layer(const MatMul& step) {
  return make_convolution({step.depth, step.rows, 1}, {step.columns, step.depth, 1, 1}, {});
}

double products_of_matrix(const MatMul& step) {
  return static_cast<double>(step.rows * step.depth * step.columns);
}

/// `multiply(batch, its matrix)` gives that matrix of the result.
template <class Multiply>
std::unique_ptr<Kernel> by_matrix(const MatMul& step, double seconds, const Multiply& multiply) {
  const i64 bytes = step.output_bytes() / step.matrices;
  const auto task = [=](const Batch& batch, Range matrices, const Buffer& result) {
    for (i64 at = matrices.first; at < matrices.end(); ++at)
      std::memcpy(elements<char>(result) + at * bytes, multiply(batch, at).handle.get(), bytes);
  };
  return std::make_unique<UnitKernel>(step, step.matrices, 2e-6 + seconds, task);
}

/// `make(the second operand's matrix)` gives the layer that the first one's goes through.
template <class Make>
std::unique_ptr<Kernel> by_layers(const MatMul& step, double seconds, const Make& make) {
  const i64 bytes = 4 * step.rows * step.depth, weights = step.depth * step.columns;
  return by_matrix(step, seconds, [=](const Batch& batch, i64 matrix) {
    const Buffer& all = batch.operands[0];
    const Buffer own{{all.handle, elements<char>(all) + matrix * bytes}, bytes};
    return make(operand<i32>(batch, 1) + matrix * weights)
        ->run(*scalar_backend().queue(), {.operands = {own}, .tallies = batch.tallies});
  });
}

/// A unit is one panel of one matrix. The first operand is read where it lies.
std::unique_ptr<Kernel> drive_matmul(const Isa& isa, const MatMul& step, MatMul::OfReals /*of*/) {
  const int vectors = step.columns > isa.lanes ? 2 : 1;
  const i64 width = i64{vectors} * isa.lanes, panels = ceil_div(step.columns, width);
  std::vector<i64> rows(step.rows), steps(step.depth);
  for (i64 row = 0; row < step.rows; ++row) rows[row] = row * step.depth;
  for (i64 k = 0; k < step.depth; ++k) steps[k] = k;
  const auto task = [=, &isa](const Batch& batch, Range units, const Buffer& result) {
    // The vectors that the sums start from come first.
    const Buffer packed = allocate_host(4 * (1 + step.depth) * width);
    const Buffer sums = allocate_host(4 * step.rows * width);
    float* panel = elements<float>(packed) + width;
    std::fill_n(panel - width, (1 + step.depth) * width, 0.0F);
    for (i64 unit = units.first; unit < units.end(); ++unit) {
      const i64 matrix = unit / panels, first = unit % panels * width;
      const i64 count = std::min(width, step.columns - first);
      const float* second = operand<float>(batch, 1) + matrix * step.depth * step.columns + first;
      isa.arithmetic.stage[0][0](second, {step.depth, count, step.columns, width}, 0, panel);
      isa.multiply_reals[vectors - 1](
          {operand<float>(batch) + matrix * step.rows * step.depth, rows.data(), step.rows,
           steps.data(), step.depth, panel, elements<float>(sums)},
          panel - width);
      isa.store_reals(elements<float>(sums), step.rows, width, count, false,
                      elements<float>(result) + matrix * step.rows * step.columns + first,
                      step.columns);
    }
  };
  const double seconds = 2e-10 * static_cast<double>(vectors * (step.rows + 4) * step.depth);
  return std::make_unique<UnitKernel>(step, step.matrices * panels, seconds, task);
}

std::unique_ptr<Kernel> drive_matmul(const Isa& isa, const MatMul& step,
                                     const MatMul::OfLevels& of) {
  const double seconds = (of.accumulator ? 8e-10 : 2e-10) * products_of_matrix(step) / isa.lanes;
  return by_layers(step, seconds, [&isa, step, of, shape = as_layer(step)](const i32* second) {
    const Buffer weights = allocate_host(4 * step.depth * step.columns);
    isa.transpose(reinterpret_cast<const u32*>(second), step.columns, elements<u32>(weights),
                  step.depth, step.depth, step.columns, 1);
    return drive_step(
        isa, IntConv{shape, Tensor<i32>::sharing({step.columns, step.depth, 1, 1}, weights.handle),
                     of.top, of.wide, of.accumulator});
  });
}

std::unique_ptr<Kernel> by_counts(const Isa& isa, const MatMul& step, const Tensor<i16>& counts) {
  const i64 width = round_up(step.columns, std::max(isa.lanes, count_multiple));
  const double seconds = isa.gather_seconds * products_of_matrix(step);
  return by_layers(step, seconds, [=, &isa, shape = as_layer(step)](const i32* second) {
    Table table{{{}, 0, {}, true},
                width,
                width,
                counts.shape()[1],
                false,
                &isa.level_pairs,
                4,
                {{0, step.depth}},
                counts,
                std::vector<i16>(step.depth * width)};
    isa.arithmetic.stage[0][1](second, {step.depth, step.columns, step.columns, width}, 0,
                               table.weights.data());
    return table_kernel(shape, std::move(table), seconds);
  });
}

std::unique_ptr<Kernel> drive_matmul(const Isa& isa, const MatMul& step,
                                     const MatMul::OfStreams& of) {
  const auto by_rows = row_table_seconds(isa, as_layer(step), of.first, of.second);
  if (of.shortcuts && by_rows && *by_rows < isa.gather_seconds * products_of_matrix(step)) {
    const auto cycles = std::make_shared<SortedCycles>(of.first, of.second);
    return by_layers(step, *by_rows, [=, &isa, shape = as_layer(step)](const i32* second) {
      return row_table_kernel(isa, shape, cycles, {second, 1, step.columns}, *by_rows);
    });
  }
  if (of.second.top() <= INT16_MAX) {
    if (const auto counts = counts_by_levels(step)) return by_counts(isa, step, *counts);
  }
  const SignedProduct product(isa, as_layer(step), of.first.length, true);
  const Encoder of_first(isa, of.first), of_second(isa, of.second);
  const double seconds =
      product.cost().sample_seconds +
      of_first.stream_seconds() * static_cast<double>(step.rows * step.depth) +
      of_second.stream_seconds() * static_cast<double>(step.depth * step.columns);
  return by_matrix(step, seconds, [=](const Batch& batch, i64 at) {
    const i64 row = at / step.matrices, matrix = at % step.matrices;
    const SignedProduct::Operand first{operand<i32>(batch) + at * step.rows * step.depth, of_first,
                                       moment_of(batch, row)};
    const SignedProduct::Operand second{operand<i32>(batch, 1) + row * step.second_elements(),
                                        of_second, first.moment};
    const auto inputs = [&](const Slab& slab, i64 /*group*/, i64 /*sample*/, i64 pixel, i64 count,
                            Planes to, i64 stride) {
      product.write_pixels(first, {matrix * step.rows * step.depth, 1, step.depth}, slab, 0,
                           {pixel, count}, to, stride);
    };
    const auto weights = [&](const Slab& slab, i64 column, i64 /*tap*/, Planes to) {
      return product.write_tap(second, matrix * step.depth * step.columns + column, step.columns,
                               slab, to);
    };
    return product.run<i32>(1, inputs, weights);
  });
}

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const MatMul& step) {
  return std::visit([&](const auto& of) { return drive_matmul(isa, step, of); }, step.of);
}

}  // namespace bitspike::detail::cpu
