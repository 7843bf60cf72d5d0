#include "bitspike/layers/delay.hpp"

#include <algorithm>

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike {

using namespace detail;

DelayLayer::DelayLayer(PerNeuron steps) : steps_(std::move(steps)) {
  require_steps("steps", steps_, max_layer_elements);
}

DelayLayer DelayLayer::from(const Fields& fields) {
  const auto steps = find_per_neuron(fields, "steps");
  if (!steps) fail("the field 'steps' is missing");
  return DelayLayer(*steps);
}

i64 DelayLayer::longest() const {
  return std::max<i64>(static_cast<i64>(largest_magnitude(steps_)), 1);
}

Shape DelayLayer::output_shape(const Shape& input) const {
  require_fit("steps", steps_, input);
  require_between("the longest delay times the number of elements",
                  longest() * element_count(input), 1, max_layer_elements);
  return input;
}

Fields DelayLayer::fields() const { return {{{"steps", to_field<i32>(steps_)}}}; }

Value DelayLayer::lower(Lowering& lowering, const Value& input) const {
  const Shape& shape = input.shape;
  const Tensor<double> each = each_value(steps_, shape);
  const Delay step{{{each.size()}, {each.begin(), each.end()}}, longest(), !input.unit};
  StateArray pending{"pending", with_leading_axis(longest(), shape), input.number()};
  const auto& spikes = lowering.placement().spikes;
  constexpr double top_level = std::numeric_limits<i32>::max();
  if (input.unit) {
    const auto& reader = lowering.placement().next_inputs;
    pending.bounds = {-top_level, top_level, true};
    pending.unit = input.unit;
    pending.raw_unit = *input.unit * (reader ? reader->raw_level : 1);
  }
  if (spikes || input.non_negative) pending.bounds.low = 0;
  if (spikes && spikes->divisor == 1 && !input.unit)
    pending.bounds = Bounds::counts(static_cast<double>(spikes->top));
  Value delayed = input;
  delayed.id = lowering.emit_with_state(step, {input.id}, {pending});
  return delayed;
}

}  // namespace bitspike
