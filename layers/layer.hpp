#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <vector>

#include "bitspike/core/fields.hpp"
#include "bitspike/layers/lowering/value.hpp"

namespace bitspike {

namespace detail {

class Lowering;

/// How a design governs a layer.
enum class Role {
  weighted,       ///< it has an arithmetic of its own
  neuron,         ///< it has one too, and can close a loop
  follows_input,  ///< it works on reals or on levels, whichever it is given
  real,           ///< it runs in float32 under every design
};

/// Values that are known to be spikes: whole numbers from 0 to `top`, over `divisor`.
struct Counts {
  std::int64_t top;
  std::int64_t divisor = 1;

  bool binary() const { return top == 1 && divisor == 1; }
};

}  // namespace detail

/// An immutable description of one node of a network. Only bitspike's own layers derive from it.
class Layer {
 public:
  virtual ~Layer() = default;

  /// As files name it: "dense", "conv", ...
  virtual std::string kind() const = 0;
  /// For one sample. Refuses an input that does not fit.
  virtual Shape output_shape(const Shape& input) const { return input; }

  /// Whether its output depends on earlier steps.
  virtual bool has_state() const { return false; }

  virtual detail::Role role() const { return detail::Role::follows_input; }
  /// How it wants an input of that shape held.
  virtual detail::AxisOrder layout(const Shape& input) const { return detail::usual_layout(input); }
  /// What is known of its output, given what is known of an input of that shape.
  virtual std::optional<detail::Counts> counts(const std::optional<detail::Counts>& /*input*/,
                                               const Shape& /*shape*/) const {
    return {};
  }
  /// All that it takes to make the layer again.
  virtual detail::Fields fields() const { return {}; }
  /// The same, but what follows from the others stays open, for a copy with changes.
  virtual detail::Fields arguments() const { return fields(); }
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

/// A layer that moves or picks values, so that spikes stay spikes.
template <class Base = Layer>
class KeepsSpikes : public Base {
 public:
  std::optional<Counts> counts(const std::optional<Counts>& input,
                               const Shape& /*shape*/) const override {
    return input;
  }
};

/// A layer whose operands are the edges into its node, in their order, instead of their sum.
class JoinLayer : public FloatLayer {
 public:
  virtual Shape joined_shape(const std::vector<Shape>& operands) const = 0;
  virtual Value join(Lowering& lowering, const std::vector<Value>& operands) const = 0;

  Shape output_shape(const Shape& input) const final { return joined_shape({input}); }
  Value lower(Lowering& lowering, const Value& input) const final;
};

/// Null if the edges into the layer's node add.
inline const JoinLayer* joining(const Layer& layer) {
  return dynamic_cast<const JoinLayer*>(&layer);
}

/// Given the shape at each edge into the layer's node.
Shape output_shape(const Layer& layer, const std::vector<Shape>& edges);

/// The layer's fields, and its kind.
Fields to_fields(const Layer& layer);
AnyLayer layer_from(const Fields& fields);

}  // namespace detail
}  // namespace bitspike
