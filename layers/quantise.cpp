#include "bitspike/layers/quantise.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/core/finite.hpp"
#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/layers/activations.hpp"
#include "bitspike/layers/elementwise.hpp"
#include "bitspike/layers/lowering/quantised.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// Up to here, float32 holds any level less any zero point.
constexpr i64 largest_zero_point = 1 << 22;

struct RoundingWay {
  i32 rounding;
  bool by_magnitude = false;
  float factor = 1;
};

RoundingWay rounding_way(const std::string& word) {
  return choose<RoundingWay>(
      "rounding", word,
      {{"nearest", {BS_ROUND_HALF_EVEN}},
       {"half_away", {BS_ROUND_HALF_UP, true}},
       // The float below a tie is none, and that below any other rounds alike.
       {"half_towards_zero", {BS_ROUND_HALF_UP, true, 1 - 0x1p-24F}},
       {"floor", {BS_ROUND_DOWN}},
       {"ceil", {BS_ROUND_UP}},
       {"away", {BS_ROUND_UP, true}},
       {"towards_zero", {BS_ROUND_DOWN, true}},
       {"sign", {BS_ROUND_DOWN}}});
}

std::optional<float> shared_by_all(const Tensor<float>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? std::optional(least) : std::nullopt;
}

bool is_binary_unit(double unit) { return unit == std::ldexp(1.0, std::ilogb(unit)); }

Value with_constant(Lowering& lowering, const char* operation, const Value& value,
                    const Tensor<float>& constant) {
  const std::optional<float> one = shared_by_all(constant);
  return ElementwiseLayer(operation, one ? Tensor<float>({1}, {*one}) : constant)
      .lower(lowering, value);
}

/// As `Rescale` wants it, which has its constants by channel.
Window as_image(const Value& levels) {
  const bool is_image = levels.layout == AxisOrder::channels_last;
  return make_window(is_image ? levels.shape : Shape{element_count(levels.shape), 1, 1}, 1, {});
}

/// level * factor + term.
Value as_reals(Lowering& lowering, const Value& levels, float factor, float term) {
  const Window image = as_image(levels);
  const RealScale scale{std::vector(image.channels, factor), std::vector(image.channels, term)};
  return {lowering.emit(Rescale{image, scale}, {levels.id}), levels.shape};
}

/// The same as levels of the next layer.
Value as_next_levels(Lowering& lowering, Value levels, float factor, float term) {
  const LevelRange next = lowering.placement().next_inputs.value();
  levels.unit = next.unit();
  if (factor == next.unit() && term == 0) return levels;
  const Window image = as_image(levels);
  const i64 channels = image.channels;
  const LevelScale scale =
      level_scale(std::vector<double>(channels, factor), {{channels}, std::vector(channels, term)},
                  next, largest_own_level);
  levels.id = lowering.emit(Rescale{image, scale}, {levels.id});
  return levels;
}

}  // namespace

QuantiseLayer::QuantiseLayer(const Tensor<float>& scale, i64 low, i64 high,
                             const std::optional<Tensor<float>>& zero_point, std::string rounding,
                             bool adds_first)
    : low_(low), high_(high), rounding_(std::move(rounding)), adds_first_(adds_first) {
  const auto kept = [](const char* what, const Tensor<float>& values) {
    require_between(text("the number of elements of ", what).c_str(), values.size(), 1,
                    max_layer_elements);
    return finite_copy(what, values.shape().empty() ? values.reshaped({1}) : values);
  };
  scale_ = kept("scale", scale);
  zero_point_ = kept("zero_point", zero_point.value_or(Tensor<float>({1}, {0})));
  require_units("scale", scale_);
  rounding_way(rounding_);
  const bool has_zero_point = shared_by_all(zero_point_) != 0;
  const i64 most = has_zero_point ? largest_zero_point : largest_own_level;
  require_between("low", low, -most, most);
  require_between("high", high, low, most);
  for (const float zero : zero_point_) {
    if (zero != std::rint(zero) || std::abs(zero) > largest_zero_point)
      fail("zero_point must be whole numbers within +-2^22, not ", zero);
  }
  if (is_sign() && (low != -1 || high != 1))
    fail("the levels of a sign are -1 and 1, not ", low, " and ", high);
  if (is_sign() && has_zero_point && !adds_first) fail("a sign with a zero point needs adds_first");
}

QuantiseLayer QuantiseLayer::from(const Fields& fields) {
  return {fields.get<Tensor<float>>("scale"),
          fields.integer("low"),
          fields.integer("high"),
          fields.find<Tensor<float>>("zero_point"),
          fields.word("rounding"),
          fields.integer("adds_first") != 0};
}

Fields QuantiseLayer::fields() const {
  return {{{"scale", scale_},
           {"low", low_},
           {"high", high_},
           {"zero_point", zero_point_},
           {"rounding", rounding_},
           {"adds_first", i64{adds_first_}}}};
}

Shape QuantiseLayer::output_shape(const Shape& input) const {
  for (const Tensor<float>* constant : {&scale_, &zero_point_}) {
    if (broadcast_shape(input, constant->shape()) == input) continue;
    fail(constant == &scale_ ? "scale" : "zero_point", " of shape ", shape_text(constant->shape()),
         " does not broadcast to its input, ", shape_text(input));
  }
  return input;
}

bool QuantiseLayer::shifts_input() const { return adds_first_ && shared_by_all(zero_point_) != 0; }

std::optional<float> QuantiseLayer::rounds_to() const {
  if (rounding_ != "nearest" || shifts_input() || !shared_by_all(zero_point_)) return {};
  return shared_by_all(scale_);
}

std::optional<Grid> QuantiseLayer::grid(const std::optional<Grid>& input,
                                        const Shape& shape) const {
  const auto [least_zero, most_zero] = std::ranges::minmax(zero_point_);
  double low = static_cast<double>(low_) - most_zero;
  double high = static_cast<double>(high_) - least_zero;
  const std::optional<float> scale = shared_by_all(scale_);
  if (!scale) {
    const bool by_channel = scale_.shape().size() == shape.size() && scale_.size() == shape[0] &&
                            scale_.shape()[0] == shape[0];
    return grid_between({scale_.begin(), by_channel ? scale_.end() : scale_.begin()}, low, high);
  }
  // An input that has levels may not reach all of these.
  if (input && input->units.size() == 1 && least_zero == most_zero && !is_sign()) {
    const double ratio = input->units[0] / *scale;
    const bool is_exact = is_binary_unit(input->units[0]) && is_binary_unit(*scale);
    // In float32, a value can lie just beyond a level. Only the nearest is then still that one.
    const double margin = is_exact ? 0 : rounding_ == "nearest" ? -0.25 : 0.25;
    const double least = static_cast<double>(input->levels.low) * ratio;
    const double most = static_cast<double>(input->levels.high) * ratio;
    if (std::max(-least, most) < 0x1p16) {
      const double first = least == 0 ? 0 : std::floor(least - margin);
      const double last = std::ceil(most + margin);
      return grid_between({*scale}, std::clamp(first, low, high), std::clamp(last, low, high));
    }
  }
  return grid_between({*scale}, low, high);
}

Value QuantiseLayer::rounded(Lowering& lowering, Value input) const {
  const auto [rounding, by_magnitude, factor] = rounding_way(rounding_);
  Quantise step{element_count(input.shape), factor, {}, 0, rounding, by_magnitude};
  const std::optional<float> scale = shared_by_all(scale_), zero = shared_by_all(zero_point_);
  if (input.unit) {
    step.scale.reset();
  } else if (shifts_input()) {
    if (scale != 1) input = with_constant(lowering, "divide", input, scale_);
    input = with_constant(lowering, "add", input, zero_point_);
  } else if (scale && is_binary_unit(*scale) && !is_sign()) {
    step.scale = factor / *scale;
  } else if (!is_sign()) {
    input = with_constant(lowering, "divide", input, scale_);
  }
  // What a quantiser clips is part of the network, and so is not counted as a design's loss.
  const auto within = [&](i64 low, i64 high) {
    return Clip{static_cast<i32>(low), static_cast<i32>(high), lowering.watch()};
  };
  const auto shift = static_cast<i32>(zero.value_or(0));
  if (is_sign()) {
    step.clip = within(-1, 0);
  } else if (adds_first_) {
    step.clip = within(low_, high_);
    step.offset = -shift;
  } else {
    step.clip = zero ? within(low_ - shift, high_ - shift)
                     : within(-2 * largest_zero_point, 2 * largest_zero_point);
  }
  return {lowering.emit(step, {input.id}), input.shape, 1.0};
}

Value QuantiseLayer::lower(Lowering& lowering, const Value& input) const {
  const std::optional<float> scale = shared_by_all(scale_), zero = shared_by_all(zero_point_);
  const Value levels = rounded(lowering, input);
  const float step = is_sign() ? 2 : 1, first = is_sign() ? 1 : 0;
  const bool is_shifted = zero && (!is_sign() || zero == 0);
  Value output;
  if (scale && is_shifted) {
    const auto& next = lowering.placement().next_inputs;
    output = next && next->origin == LevelRange::Origin::grid
                 ? as_next_levels(lowering, levels, step * *scale, first * *scale)
                 : as_reals(lowering, levels, step * *scale, first * *scale);
  } else {
    output = as_reals(lowering, levels, step, first);
    if (!is_shifted && !adds_first_) {
      output = ClipLayer(static_cast<double>(low_), static_cast<double>(high_))
                   .lower(lowering, with_constant(lowering, "add", output, zero_point_));
    }
    if (!is_shifted) output = with_constant(lowering, "subtract", output, zero_point_);
    output = with_constant(lowering, "multiply", output, scale_);
  }
  const auto most_zero = static_cast<i64>(std::ranges::max(zero_point_));
  output.non_negative =
      low_ >= most_zero || (input.non_negative && high_ >= most_zero && !is_sign());
  return output;
}

}  // namespace bitspike
