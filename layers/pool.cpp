#include "bitspike/layers/pool.hpp"

#include <algorithm>

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

namespace {

PoolOptions pool_options_from(const Fields& fields) {
  return {extent_from(fields, fields.values.contains("stride") ? "stride" : "kernel"),
          pads_from(fields), fields.integer("ceil_mode") != 0};
}

}  // namespace

PoolLayer::PoolLayer(Extent kernel, const PoolOptions& options, Pool::Kind reduction)
    : kernel_(kernel),
      spacing_{.stride = options.stride.value_or(kernel), .pads = options.pads},
      ceil_mode_(options.ceil_mode),
      reduction_(reduction) {
  for (const i64 size : to_field(kernel)) require_between("kernel", size, 1, max_layer_elements);
  validate(spacing_);
  const Pads& pads = options.pads;
  if (std::max(pads.top, pads.bottom) >= kernel.height ||
      std::max(pads.left, pads.right) >= kernel.width) {
    fail("a pool's pads ", shape_text(to_field(pads)), " must be smaller than its kernel ",
         shape_text(to_field(kernel)));
  }
}

Window PoolLayer::window(const Shape& input) const {
  return make_window(input, kernel_, spacing_, ceil_mode_);
}

Shape PoolLayer::output_shape(const Shape& input) const {
  const auto [rows, columns, channels] = window(input);
  return {channels, rows.outputs, columns.outputs};
}

std::optional<Counts> PoolLayer::counts(const std::optional<Counts>& input,
                                        const Shape& shape) const {
  if (!input || reduction_ == Pool::Kind::max) return input;
  const Window over = window(shape);
  // Past this, float32 no longer keeps the counts apart.
  constexpr i64 most = 1 << 20;
  const i64 top = std::min(input->top * over.taps(), most);
  if (reduction_ == Pool::Kind::sum) return Counts{top, input->divisor};
  const bool pads = reduction_ == Pool::Kind::mean_with_pads;
  const auto full = [&](const Axis& axis) {
    return (pads || axis.pad_before == 0) &&
           axis.input(axis.outputs - 1, axis.kernel) <= axis.size + (pads ? axis.pad_after : 0);
  };
  const i64 divisor = input->divisor * over.taps();
  if (!full(over.rows) || !full(over.columns) || divisor > most) return {};
  return Counts{top, divisor};
}

std::optional<Pooling> PoolLayer::pooling(const Shape& input) const {
  const std::optional<Counts> whole = counts(Counts{1}, input);
  return Pooling{window(input), whole ? std::optional(whole->divisor) : std::nullopt};
}

Fields PoolLayer::fields() const {
  return {{{"kernel", to_field(kernel_)},
           {"stride", to_field(spacing_.stride)},
           {"pads", to_field(spacing_.pads)},
           {"ceil_mode", i64{ceil_mode_}}}};
}

Value PoolLayer::lower(Lowering& lowering, const Value& input) const {
  return {lowering.emit(Pool{window(input.shape), reduction_, input.number()}, {input.id}),
          output_shape(input.shape), input.unit, input.non_negative};
}

MaxPoolLayer MaxPoolLayer::from(const Fields& fields) {
  return MaxPoolLayer(extent_from(fields, "kernel"), pool_options_from(fields));
}

SumPoolLayer SumPoolLayer::from(const Fields& fields) {
  return SumPoolLayer(extent_from(fields, "kernel"), pool_options_from(fields));
}

AvgPoolLayer AvgPoolLayer::from(const Fields& fields) {
  return AvgPoolLayer(extent_from(fields, "kernel"), pool_options_from(fields),
                      fields.integer("count_include_pad") != 0);
}

Fields AvgPoolLayer::fields() const {
  Fields fields = PoolLayer::fields();
  fields.values["count_include_pad"] = i64{reduction() == Pool::Kind::mean_with_pads};
  return fields;
}

}  // namespace bitspike
