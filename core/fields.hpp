// The one form in which layers, generators and designs are saved, compared and passed to Python.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bitspike/core/tensor.hpp"

namespace bitspike::detail {

using Field =
    std::variant<std::int64_t, double, std::string, Shape, std::vector<double>, Tensor<float>,
                 Tensor<std::int32_t>, Tensor<std::int64_t>, Tensor<std::uint64_t>>;

struct Fields {
  std::map<std::string, Field> values;
  std::map<std::string, Fields> groups = {};

  template <class T>
  const T& get(const std::string& name) const {
    const auto found = values.find(name);
    if (found == values.end()) fail("the field '", name, "' is missing");
    if (!std::holds_alternative<T>(found->second)) fail("the field '", name, "' has a wrong type");
    return std::get<T>(found->second);
  }

  template <class T>
  std::optional<T> find(const std::string& name) const {
    return values.contains(name) ? std::optional(get<T>(name)) : std::nullopt;
  }

  std::int64_t integer(const std::string& name) const { return get<std::int64_t>(name); }
  const std::string& word(const std::string& name) const { return get<std::string>(name); }
  const Fields& group(const std::string& name) const;
};

/// The path of the first field of `expected` that `found` lacks or holds with other bits.
std::optional<std::string> first_difference(const Fields& expected, const Fields& found);

inline bool are_equal(const Fields& a, const Fields& b) {
  return !first_difference(a, b) && !first_difference(b, a);
}

/// The value that `word` names, or an error that lists the valid words.
template <class T>
T choose(const char* what, const std::string& word, const std::map<std::string, T>& choices) {
  if (const auto found = choices.find(word); found != choices.end()) return found->second;
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.push_back("'" + choice.first + "'");
  fail(what, " must be one of ", listed(words), ", not '", word, "'");
}

/// The same for a field, which may be missing.
template <class T>
T chosen(const Fields& fields, const char* name, const std::map<std::string, T>& choices,
         T otherwise) {
  return fields.values.contains(name) ? choose(name, fields.word(name), choices) : otherwise;
}

template <class T>
std::string word_for(const T& value, const std::map<std::string, T>& choices) {
  return std::ranges::find_if(choices, [&](const auto& each) { return each.second == value; })
      ->first;
}

/// As a call in Python, with the values as its arguments.
std::string call_text(const std::string& name, const Fields& fields);

}  // namespace bitspike::detail
