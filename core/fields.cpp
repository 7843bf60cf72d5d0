#include "bitspike/core/fields.hpp"

namespace bitspike::detail {
namespace {

template <class T>
bool same(const T& a, const T& b) {
  return a == b;
}

template <class T>
bool same(const Tensor<T>& a, const Tensor<T>& b) {
  const auto bytes = [](const Tensor<T>& of) {
    return std::as_bytes(std::span(of.begin(), of.end()));
  };
  return a.shape() == b.shape() && std::ranges::equal(bytes(a), bytes(b));
}

bool same_field(const Field& a, const Field& b) {
  return a.index() == b.index() &&
         std::visit([&]<class T>(const T& value) { return same(value, std::get<T>(b)); }, a);
}

}  // namespace

const Fields& Fields::group(const std::string& name) const {
  const auto found = groups.find(name);
  if (found == groups.end()) fail("the group '", name, "' is missing");
  return found->second;
}

std::string call_text(const std::string& name, const Fields& fields) {
  const auto shown = []<class T>(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return text(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text("'", value, "'");
    } else if constexpr (requires { value.shape(); }) {
      return "array" + shape_text(value.shape());
    } else {
      return text("(", listed(value), ")");
    }
  };
  std::vector<std::string> arguments;
  arguments.reserve(fields.values.size());
  for (const auto& [own, value] : fields.values)
    arguments.push_back(own + "=" + std::visit(shown, value));
  return text(name, "(", listed(arguments), ")");
}

std::optional<std::string> first_difference(const Fields& expected, const Fields& found) {
  for (const auto& [name, value] : expected.values) {
    if (!found.values.contains(name) || !same_field(value, found.values.at(name))) return name;
  }
  for (const auto& [name, group] : expected.groups) {
    if (!found.groups.contains(name)) return name;
    if (const auto inner = first_difference(group, found.groups.at(name))) {
      return name + "/" + *inner;
    }
  }
  return {};
}

}  // namespace bitspike::detail
