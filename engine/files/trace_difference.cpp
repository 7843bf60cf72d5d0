#include "bitspike/engine/files/trace_difference.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "bitspike/core/float_mode.hpp"

namespace bitspike::detail {
namespace {

template <class T>
auto bits_of(T value) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 4, u32, u64>>(value);
}

/// The fewest digits that tell it from any other. NaNs are told apart by their bits.
template <class T>
std::string number_text(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return text("NaN (0x", std::hex, bits_of(value), ")");
  }
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string both_text(const Sides& sides, const std::string& a, const std::string& b) {
  return text(sides.a, " has ", a, " and ", sides.b, " has ", b);
}

/// Also sets the step, the cycle and the neuron.
std::string named_place(Verification& found, const Shape& at, i64 bit,
                        const std::vector<std::string>& axes) {
  std::vector<std::string> parts;
  for (std::size_t i = 1; i < axes.size(); ++i) {
    const bool packed = axes[i].ends_with("_word");
    const std::string axis = packed ? axes[i].substr(0, axes[i].rfind('_')) : axes[i];
    const i64 index = packed ? at[i] * 64 + bit : at[i];
    if (axis == "step") found.step = index;
    if (axis == "cycle") found.cycle = index;
    if (axis == "neuron") found.neuron = index;
    parts.push_back(text(axis, " ", index));
  }
  if (axes.empty() || !axes.back().ends_with("_word")) parts.push_back(text("bit ", bit));
  return listed(parts);
}

template <class T>
std::optional<Verification> differing_element(const Tensor<T>& a, const Tensor<T>& b,
                                              const Excerpt& excerpt, const Sides& sides) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b, {}, bits_of<T>, bits_of<T>);
  if (in_a == a.end()) return {};
  Shape at = position_of(in_a - a.begin(), a.shape());
  std::ranges::transform(excerpt.origin, at, at.begin(), std::plus());
  const int bit = std::countr_zero(bits_of(*in_a) ^ bits_of(*in_b));
  const auto shown = [bit](T value) {
    if constexpr (std::is_same_v<T, u64>) value = value >> bit & 1;
    return value;
  };
  using Number = std::conditional_t<std::is_same_v<T, float>, double, i64>;
  const Shape position = without_leading_axis(at);
  Verification found{.message = {}, .sample = at[0], .position = position, .bit = bit};
  found.values = {{static_cast<Number>(shown(*in_a)), static_cast<Number>(shown(*in_b))}};
  found.message =
      text(excerpt.path, ", sample ", at[0], ", position ", shape_text(position), " [",
           named_place(found, at, bit, excerpt.axes),
           "]: ", both_text(sides, number_text(shown(*in_a)), number_text(shown(*in_b))));
  return found;
}

/// What there is at a path that `first_difference` gave. A name can hold '/' itself.
std::string field_text(const Fields& fields, const std::string& path) {
  const auto shown = []<class T>(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return number_text(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text("'", value, "'");
    } else if constexpr (requires { value.shape(); }) {
      return "an array of shape " + shape_text(value.shape());
    } else {
      return value.size() > 8 ? text(value.size(), " numbers") : text("(", listed(value), ")");
    }
  };
  if (fields.values.contains(path)) return std::visit(shown, fields.values.at(path));
  if (fields.groups.contains(path)) return "it";
  for (const auto& [name, group] : fields.groups) {
    if (!path.starts_with(name + "/")) continue;
    std::string inner = field_text(group, path.substr(name.size() + 1));
    if (inner != "none") return inner;
  }
  return "none";
}

}  // namespace

std::optional<Verification> differing_bit(const AnyTensor& a, const AnyTensor& b,
                                          const Excerpt& excerpt, const Sides& sides) {
  const StandardFloatMode mode;
  return std::visit(
      [&]<class T>(const T& own) { return differing_element(own, std::get<T>(b), excerpt, sides); },
      a);
}

Verification of_signal(Verification difference, const std::string& layer,
                       const std::string& signal) {
  difference.message = text("layer '", layer, "' differs in ", difference.message);
  difference.layer = layer;
  difference.signal = signal;
  return difference;
}

std::optional<std::string> differing_field(const Fields& a, const Fields& b, const Sides& sides) {
  auto path = first_difference(a, b);
  if (!path) path = first_difference(b, a);
  if (!path) return {};
  const std::string in_a = field_text(a, *path);
  const std::string in_b = field_text(b, *path);
  return in_a == in_b ? *path : text(*path, " (", both_text(sides, in_a, in_b), ")");
}

}  // namespace bitspike::detail
