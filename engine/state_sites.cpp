#include "bitspike/engine/state_sites.hpp"

namespace bitspike::detail {
namespace {

template <class T>
Tensor<T> initial_rows_as(const StateSite& site, i64 sequences) {
  const Shape shape = with_leading_axis(sequences, site.shape);
  std::vector<T> values;
  values.reserve(element_count(shape));
  for (i64 row = 0; site.initial && row < sequences; ++row) {
    values.insert(values.end(), site.initial->begin(), site.initial->end());
  }
  values.resize(element_count(shape));
  return {shape, std::move(values)};
}

}  // namespace

AnyTensor initial_rows(const StateSite& site, i64 sequences) {
  if (site.number == Number::level) return initial_rows_as<i32>(site, sequences);
  return initial_rows_as<float>(site, sequences);
}

State initial_state(const Program& program, i64 sequences, i64 step) {
  State::ByLayer<AnyTensor> arrays;
  for (const StateSite& site : program.state_sites) {
    arrays[site.layer][site.name] = initial_rows(site, sequences);
  }
  return State(arrays, step);
}

}  // namespace bitspike::detail
