// Pooling, and the scaling of sums, which may pool them first.

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

i64 row_elements(const Window& window) { return i64{window.columns.outputs} * window.channels; }

double row_seconds(const Window& window) {
  return element_seconds * static_cast<double>(row_elements(window) * window.taps());
}

void pool_rows(const Isa& isa, const Pool& step, const Batch& batch, Range rows, u32* out) {
  const Window& window = step.window;
  by_periods(rows, window.rows.outputs, [&](i64 sample, Range within) {
    const u32* image = operand<u32>(batch) + sample * window.input_pixels() * window.channels;
    for (i64 row = within.first; row < within.end(); ++row, out += row_elements(window)) {
      isa.pool(step, image, static_cast<int>(row), out);
    }
  });
}

bool changes_nothing(const Window& pool) {
  return pool.taps() == 1 && pool.rows.stride == 1 && pool.columns.stride == 1;
}

/// Repeats values by channel, so that few channels still make a long loop.
template <class T>
void lengthen(std::vector<T>& values) {
  constexpr std::size_t long_enough = 256;
  const std::vector<T> once = values;
  while (values.size() < long_enough) values.insert(values.end(), once.begin(), once.end());
}

/// Scales whole pixels.
void rescale(const Isa& isa, const Rescale& step, const Batch& batch, const void* sums, i32* out,
             i64 count) {
  const auto sums_from = [&](i64 at) {
    return static_cast<const i32*>(sums) + (step.wide ? 2 : 1) * at;
  };
  if (const auto* to = std::get_if<RealScale>(&step.scale)) {
    const i64 period = std::ssize(to->scale);
    for (i64 at = 0; at < count; at += period) {
      isa.reals_of_sums[step.wide](sums_from(at), to->scale.data(), to->bias.data(), step.relu,
                                   reinterpret_cast<float*>(out + at),
                                   std::min(period, count - at));
    }
    return;
  }
  const auto& [multiplier, shift, bias] = std::get<LevelScale>(step.scale);
  const Clip clip = step.clip.value_or(no_clip);
  const i64 period = std::ssize(bias);
  i64 clipped = 0;
  for (i64 at = 0; at < count; at += period) {
    clipped +=
        isa.levels_of_sums[step.wide](sums_from(at), {multiplier.data(), shift.data(), bias.data()},
                                      step.relu, clip, out + at, std::min(period, count - at))
            .clipped;
  }
  add_to_tally(batch, clip.tally, clipped);
}

/// Wide sums do not fit the result, so their maxima go through a row of their own.
void pool_and_rescale_wide(const Isa& isa, const Rescale& step, const Batch& batch, Range rows,
                           i32* out) {
  const Window& pool = step.pool;
  const Pool maximum{pool, Pool::Kind::max, Number::level};
  std::vector<i64> maxima(row_elements(pool));
  for (i64 row = rows.first; row < rows.end(); ++row, out += maxima.size()) {
    const i64* image =
        operand<i64>(batch) + row / pool.rows.outputs * pool.input_pixels() * pool.channels;
    isa.max_of_wide(maximum, image, static_cast<int>(row % pool.rows.outputs), maxima.data());
    rescale(isa, step, batch, maxima.data(), out, std::ssize(maxima));
  }
}

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Pool& step) {
  const auto task = [&isa, step](const Batch& batch, Range rows, const Buffer& result) {
    pool_rows(isa, step, batch, rows,
              elements<u32>(result) + rows.first * row_elements(step.window));
  };
  return std::make_unique<UnitKernel>(step, step.window.rows.outputs, row_seconds(step.window),
                                      task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const Rescale& step) {
  Rescale longer = step;
  if (auto* to = std::get_if<RealScale>(&longer.scale)) {
    lengthen(to->scale);
    lengthen(to->bias);
  } else {
    auto& [multiplier, shift, bias] = std::get<LevelScale>(longer.scale);
    lengthen(multiplier);
    lengthen(shift);
    lengthen(bias);
  }
  const i64 row = row_elements(step.pool);
  const auto task = [&isa, longer, row](const Batch& batch, Range rows, const Buffer& result) {
    i32* out = elements<i32>(result) + rows.first * row;
    const bool pools = !changes_nothing(longer.pool);
    if (pools && longer.wide) return pool_and_rescale_wide(isa, longer, batch, rows, out);
    if (pools) {
      pool_rows(isa, {longer.pool, Pool::Kind::max, Number::level}, batch, rows,
                reinterpret_cast<u32*>(out));
    }
    const i32* sums = operand<i32>(batch) + (longer.wide ? 2 : 1) * rows.first * row;
    rescale(isa, longer, batch, pools ? out : sums, out, rows.count * row);
  };
  const double seconds = row_seconds(step.pool) + 4 * element_seconds * static_cast<double>(row);
  return std::make_unique<UnitKernel>(step, step.pool.rows.outputs, seconds, task);
}

}  // namespace bitspike::detail::cpu
