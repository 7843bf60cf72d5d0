#include "bitspike/engine/compile/row_dependence.hpp"

namespace bitspike::detail {
namespace {

template <class Kind, class... Kinds>
constexpr bool is_one_of = (std::is_same_v<Kind, Kinds> || ...);

/// Philox numbers its draws by both the sample and the step.
template <class Kind>
bool draws_by_row(const Kind& step) {
  if constexpr (is_one_of<Kind, MatMul>) {
    const auto* streams = std::get_if<MatMul::OfStreams>(&step.of);
    return streams != nullptr && !(streams->first.shared() && streams->second.shared());
  } else if constexpr (is_one_of<Kind, CycleConv>) {
    return step.several && step.several->encoder && !step.several->encoder->source.shared();
  } else if constexpr (is_one_of<Kind, Neurons>) {
    return step.expressions() != nullptr && step.expressions()->has_noise();
  } else if constexpr (requires { step.source; }) {
    return !step.source.shared();
  } else if constexpr (requires { step.input_source; }) {
    return !step.input_source.shared();
  } else {
    return false;
  }
}

template <class Kind>
bool starts_anew_in_each_step(const Kind& step) {
  if constexpr (is_one_of<Kind, CycleConv>) {
    // Each step must take whole streams.
    const i64 cycles = step.several ? step.several->cycles : 1;
    if (cycles % step.weight_source.length != 0) return false;
    return !step.several || !step.several->encoder ||
           cycles % step.several->encoder->source.length == 0;
  } else {
    return is_one_of<Kind, Transpose, Elementwise, Sum, Activation, Softmax, Gather, Resample, Pool,
                     Quantise, Rescale, RealConv, IntConv, MatMul, PackSpikes, SpikeDense, GateConv,
                     CombineRails, Generate, Corrupt, StochasticConv>;
  }
}

}  // namespace

bool ignores_time(const Step& step) {
  return std::visit(
      [](const auto& own) { return starts_anew_in_each_step(own) && !draws_by_row(own); }, step);
}

bool depends_on_sample(const Step& step) {
  const auto* generate = std::get_if<Generate>(&step);
  return (generate != nullptr && generate->advance != 0) ||
         std::visit([](const auto& own) { return draws_by_row(own); }, step);
}

}  // namespace bitspike::detail
