#pragma once

#include <optional>

#include "bitspike/layers/design.hpp"
#include "bitspike/layers/program.hpp"

namespace bitspike::detail {

/// One sample's worth of numbers between layers. An image, (channels, height, width), is held
/// channels-last.
struct Value {
  int id = 0;
  Shape shape;
  /// For integer levels, the real number that one level stands for.
  std::optional<double> unit = {};
  bool non_negative = false;

  Number number() const { return unit ? Number::level : Number::real; }
};

std::vector<Shape> shapes_of(const std::vector<Value>& values);

/// The levels of a quantised layer's inputs: `top` stands for `range`.
struct LevelRange {
  float range;
  i32 top;

  double unit() const { return double{range} / top; }
};

/// What the network and the design have decided for one layer.
struct Placement {
  std::string name;
  int node = 0;
  Arithmetic arithmetic = Float{};
  std::optional<LevelRange> inputs = {};
  /// Set if the output reaches the next quantised layer without leaving the integers.
  std::optional<LevelRange> next_inputs = {};
  bool shortcuts = true;
};

/// A layer's view of the program that it adds its steps to.
class Lowering {
 public:
  Lowering(Program& program, Placement placement)
      : program_(program), placement_(std::move(placement)) {}

  const Placement& placement() const { return placement_; }

  /// Appends a step, and returns the number of its result.
  int emit(Step step, std::vector<int> operands);

  /// The same for a step with state, whose array in the layer's state has this name and shape.
  int emit_with_state(Step step, std::vector<int> operands, std::string name, Shape shape);

  /// From the order of a value's axes to the order in which it is held, and back.
  int to_held_order(int id, const Shape& shape);
  int to_axis_order(const Value& value, i64 element_bytes = 4);

  /// Reserves the tallies for clipping this layer's `inputs` levels to +-top.
  Clip clip(i32 top, i64 inputs);
  /// After `clip`: the tally for the sums that overflow.
  int count_overflows();

  Probe probe(const std::string& signal, const Value& value, i64 element_bytes = 4);
  void offer(Probe signal) { program_.signals.push_back(std::move(signal)); }

  /// Where the layer writes the constants that it has derived.
  Fields& resolved() { return program_.design.groups[placement_.name]; }

 private:
  int transposed(int id, i64 rows, i64 columns, i64 element_bytes = 4);

  Program& program_;
  Placement placement_;
};

}  // namespace bitspike::detail
