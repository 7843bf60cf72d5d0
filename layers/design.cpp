#include "bitspike/layers/design.hpp"

namespace bitspike::detail {
namespace {

Arithmetic read_float(const Fields& /*fields*/) { return Float{}; }

/// A resolved design has this only where a batch norm follows.
bool read_folding(const Fields& fields) {
  return fields.find<i64>("fold_batch_norm").value_or(1) != 0;
}

Arithmetic read_stochastic(const Fields& fields) {
  return Stochastic{fields.integer("length"), generator_from(fields.group("inputs")),
                    generator_from(fields.group("weights")), read_folding(fields)};
}

}  // namespace

void validate(const Arithmetic& arithmetic) {
  if (const auto* stochastic = std::get_if<Stochastic>(&arithmetic)) {
    validate_length(stochastic->length);
    validate(stochastic->inputs);
    validate(stochastic->weights);
  }
}

bool folds_batch_norm(const Arithmetic& arithmetic) {
  const auto* stochastic = std::get_if<Stochastic>(&arithmetic);
  return stochastic != nullptr && stochastic->fold_batch_norm;
}

Fields to_fields(const Arithmetic& arithmetic) {
  if (std::holds_alternative<Float>(arithmetic)) return {{{"arithmetic", "float"}}};
  const auto& [length, inputs, weights, folds] = std::get<Stochastic>(arithmetic);
  return {{{"arithmetic", "stochastic"},
           {"length", length},
           {"coding", "split-unipolar"},
           {"adder", "exact"}},
          {{"inputs", to_fields(resolved(inputs, length))},
           {"weights", to_fields(resolved(weights, length))}}};
}

Arithmetic arithmetic_from(const Fields& fields) {
  const auto read = choose<Arithmetic (*)(const Fields&)>(
      "the arithmetic", fields.word("arithmetic"),
      {{"float", read_float}, {"stochastic", read_stochastic}});
  const Arithmetic arithmetic = read(fields);
  validate(arithmetic);
  return arithmetic;
}

std::string describe(const Arithmetic& arithmetic) {
  if (std::holds_alternative<Float>(arithmetic)) return "Float()";
  const auto& [length, inputs, weights, folds] = std::get<Stochastic>(arithmetic);
  return text("Stochastic(length=", length, ", inputs=", describe(resolved(inputs, length)),
              ", weights=", describe(resolved(weights, length)),
              folds ? "" : ", fold_batch_norm=False", ")");
}

}  // namespace bitspike::detail
