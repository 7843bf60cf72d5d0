// The steps of the layers that always run in float32.

#include <limits>

#include "bitspike/core/rules/activations.h"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {

void execute(const Activation& step, const Sample& sample) {
  for (i64 i = 0; i < step.elements; ++i) {
    sample.out<float>()[i] = activate(step.kind, sample.in<float>()[i], step.first, step.second);
  }
}

void execute(const Softmax& step, const Sample& sample) {
  const auto& [outer, length, inner, log] = step;
  for (i64 row = 0; row < outer * inner; ++row) {
    const i64 first = row / inner * length * inner + row % inner;
    const float* in = sample.in<float>() + first;
    float largest = -std::numeric_limits<float>::infinity();
    for (i64 i = 0; i < length; ++i) largest = max_real(largest, in[i * inner]);
    float total = 0;
    for (i64 i = 0; i < length; ++i) total += exp_real(in[i * inner] - largest);
    for (i64 i = 0; i < length; ++i) {
      sample.out<float>()[first + i * inner] = softmax_real(in[i * inner] - largest, total, log);
    }
  }
}

void execute(const Gather& step, const Sample& sample) {
  for (i64 i = 0; i < step.table.size(); ++i) {
    const auto [operand, element] = step.origin(i);
    sample.out<float>()[i] =
        operand == Gather::filled ? step.fill : sample.in<float>(operand)[element];
  }
}

}  // namespace bitspike::detail::cpu::scalar
