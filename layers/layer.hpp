#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <vector>

#include "bitspike/core/fields.hpp"
#include "bitspike/layers/grid.hpp"
#include "bitspike/layers/lowering/value.hpp"

namespace bitspike {

class WeightedLayer;
struct NeuronFormat;

namespace detail {

class Lowering;
struct NeuronModel;
struct Placement;

/// How a design governs a layer.
enum class Role {
  weighted,       ///< it has an arithmetic of its own
  neuron,         ///< it has one too, and can close a loop
  product,        ///< it has one too, for two operands that each have a range
  follows_input,  ///< it works on reals or on levels, whichever it is given
  real,           ///< it runs in float32 under every design
};

/// What a layer does to values, as far as folding, streaming and calibration ask.
enum class Effect {
  other,
  moves,      ///< each output is one of the inputs, as it went in
  adds,       ///< each output is the sum or the mean of some inputs
  picks,      ///< each output is the largest of some inputs
  rectifies,  ///< max(input, 0)
};

/// input * factor + offset, for each channel.
struct Affine {
  std::vector<double> factor, offset;
};

/// Values that are known to be spikes: whole numbers from 0 to `top`, over `divisor`.
struct Counts {
  std::int64_t top;
  std::int64_t divisor = 1;

  bool binary() const { return top == 1 && divisor == 1; }
};

/// The window over each channel of an image that a layer reduces.
struct Pooling {
  Window window;
  std::optional<std::int64_t> divisor;  ///< of its sum; none if that differs between windows
};

}  // namespace detail

/// An immutable description of one node of a network. Only bitspike's own layers derive from it.
/// The engine knows a layer by what it declares here, and never by its class or kind.
class Layer {
 public:
  virtual ~Layer() = default;

  /// As files name it: "dense", "conv", ... That is the `kind_name` of its class in the registry.
  virtual std::string kind() const;
  /// For one sample. Refuses an input that does not fit.
  virtual Shape output_shape(const Shape& input) const { return input; }
  /// The same whatever its input, or else an empty one.
  virtual Shape stated_shape() const { return {}; }

  /// Whether its output depends on earlier steps.
  virtual bool has_state() const { return false; }

  virtual detail::Role role() const { return detail::Role::follows_input; }
  /// How it wants an input of that shape held.
  virtual detail::AxisOrder layout(const Shape& input) const { return detail::usual_layout(input); }
  virtual detail::Effect effect() const { return detail::Effect::other; }
  /// Whether each output is a function of its own input alone, so that a block can be in its place.
  virtual bool is_activation() const { return false; }
  virtual std::optional<detail::Pooling> pooling(const Shape& /*input*/) const { return {}; }
  /// Null unless its role is `weighted`.
  virtual const WeightedLayer* weighted() const { return nullptr; }
  /// If that is all that it does, it can be folded into the weights before it.
  virtual std::optional<detail::Affine> affine() const { return {}; }
  /// Null unless it is neurons that leak, integrate and fire, as those of chips do.
  virtual const detail::NeuronModel* neuron_model() const { return nullptr; }
  /// Of neurons: whether neither that format nor their parameters give their state a scale.
  virtual bool needs_range(const NeuronFormat& /*format*/) const { return false; }
  /// Of neurons: fills in their format and the levels of their input.
  virtual void place(std::optional<float> /*range*/, detail::Placement& /*placement*/) const {}
  /// What is known of its output, given what is known of an input of that shape.
  virtual std::optional<detail::Counts> counts(const std::optional<detail::Counts>& /*input*/,
                                               const Shape& /*shape*/) const {
    return {};
  }
  /// The same of the levels that a quantised network has. By default it follows from the effect.
  virtual std::optional<detail::Grid> grid(const std::optional<detail::Grid>& input,
                                           const Shape& shape) const;
  /// If it begins by rounding to the nearest multiple of a unit, it can be given levels of that.
  virtual std::optional<float> rounds_to() const { return {}; }
  /// All that it takes to make the layer again.
  virtual detail::Fields fields() const { return {}; }
  /// The numbers of those of its fields that may name a rule.
  virtual detail::Fields derived() const { return {}; }
  virtual detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const = 0;
};

/// Holds a layer of any kind, so that a braced list can mix them.
class AnyLayer {
 public:
  template <std::derived_from<Layer> Kind>
  AnyLayer(Kind layer) : layer_(std::make_shared<const Kind>(std::move(layer))) {}

  const Layer& operator*() const { return *layer_; }
  const Layer* operator->() const { return layer_.get(); }

 private:
  std::shared_ptr<const Layer> layer_;
};

namespace detail {

/// A layer that runs in float32 under every design.
class FloatLayer : public Layer {
 public:
  Role role() const final { return Role::real; }
};

template <class Base = FloatLayer>
class ActivationLayer : public Base {
 public:
  bool is_activation() const final { return true; }
};

/// A layer that moves or picks values, so that spikes stay spikes.
template <Effect what, class Base = Layer>
class KeepsSpikes : public Base {
 public:
  Effect effect() const override { return what; }
  std::optional<Counts> counts(const std::optional<Counts>& input,
                               const Shape& /*shape*/) const override {
    return input;
  }
};

/// A layer whose operands are the edges into its node, in their order, instead of their sum.
class JoinLayer : public Layer {
 public:
  Role role() const override { return Role::real; }
  /// If not, its edges add after all, and their sum is its one operand.
  virtual bool has_operands() const { return true; }
  virtual Shape joined_shape(const std::vector<Shape>& operands) const = 0;
  virtual Value join(Lowering& lowering, const std::vector<Value>& operands) const = 0;
  /// Those of its operands, if it is their sum. The first is 1.
  virtual std::vector<double> signs() const { return {}; }
  virtual bool concatenates() const { return false; }

  Shape output_shape(const Shape& input) const override { return joined_shape({input}); }
  Value lower(Lowering& lowering, const Value& input) const final {
    return join(lowering, {input});
  }
};

/// Null if the edges into the layer's node add.
inline const JoinLayer* joining(const Layer& layer) {
  const auto* join = dynamic_cast<const JoinLayer*>(&layer);
  return join != nullptr && join->has_operands() ? join : nullptr;
}

/// Whether a design can name it.
inline bool has_own_design(const Layer& layer) {
  return layer.role() != Role::follows_input && layer.role() != Role::real;
}

/// What its neurons fire in a step. None for integrators, and for any other layer.
inline std::optional<Counts> fired(const Layer& layer) {
  return layer.role() == Role::neuron ? layer.counts({}, {}) : std::nullopt;
}

/// Given the shape at each edge into the layer's node.
inline Shape output_shape(const Layer& layer, const std::vector<Shape>& edges) {
  const JoinLayer* joins = joining(layer);
  return joins != nullptr ? joins->joined_shape(edges) : layer.output_shape(edges.at(0));
}

/// The layer's fields, and its kind.
Fields to_fields(const Layer& layer);
AnyLayer layer_from(const Fields& fields);

}  // namespace detail
}  // namespace bitspike
