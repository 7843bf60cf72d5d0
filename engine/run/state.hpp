#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bitspike/bitstream/device_array.hpp"
#include "bitspike/layers/lowering/bounds.hpp"

namespace bitspike {

namespace detail {
struct StateContent;
}

/// Where a batch of sequences has got to. It is immutable: a run that starts from it returns a new
/// one, which stays on the device until it is read. Copies share the values.
class State {
 public:
  /// By layer, and then by name. Each has a row for each sequence.
  template <class T>
  using ByLayer = std::map<std::string, std::map<std::string, T>>;

  /// Of float32, or of int32 where a layer counts in integers. `step` is how many steps lie behind,
  /// which numbers the `Philox` streams of those to come. `units` is what one level of an int32
  /// array stands for. Without it, that is the unit of the design that is given the state, at 16
  /// state bits if it chooses none.
  explicit State(const ByLayer<AnyTensor>& values, std::int64_t step = 0,
                 const ByLayer<double>& units = {});

  std::int64_t step() const;
  ByLayer<Shape> shapes() const;
  ByLayer<std::string> dtypes() const;
  /// A run converts the arrays that are not in its own.
  const ByLayer<double>& units() const;
  /// In host memory.
  const ByLayer<AnyTensor>& values() const;

  /// Writes an HDF5 file. An existing one is replaced only once the new one is whole.
  void save(const std::filesystem::path& path) const;
  static State load(const std::filesystem::path& path);

  explicit State(std::shared_ptr<detail::StateContent> content) : content_(std::move(content)) {}
  const detail::StateContent& content() const { return *content_; }

 private:
  std::shared_ptr<detail::StateContent> content_;
};

namespace detail {

/// From the consecutive pieces that the chunks of a run left, which are known to be `within` its
/// bounds.
State state_of_pieces(const State::ByLayer<std::vector<DeviceArray>>& pieces, i64 step,
                      State::ByLayer<double> units = {}, State::ByLayer<Bounds> within = {});
/// There are bounds for each array. A state that is known to be within them stays on its device.
void require_within(const State& state, const State::ByLayer<Bounds>& bounds);
/// Still on its device, if a chunk left exactly these rows. None if it has no such array.
std::optional<DeviceArray> state_rows(const State& state, const std::string& layer,
                                      const std::string& name, i64 first, i64 count);

Fields to_fields(const State& state);
State state_from(const Fields& fields);

}  // namespace detail
}  // namespace bitspike
