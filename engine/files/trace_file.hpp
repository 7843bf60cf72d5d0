// The parts of a trace, for all that read one. docs/traces.md specifies the format.
#pragma once

#include <array>

#include "bitspike/engine/compile/placement.hpp"
#include "bitspike/engine/files/file_format.hpp"
#include "bitspike/engine/files/trace.hpp"
#include "bitspike/engine/simulator.hpp"

namespace bitspike::detail {

/// A trace's table of contents, and the way back to the very file that it was read from.
class TraceFile {
 public:
  explicit TraceFile(const std::filesystem::path& given);

  /// As `read_file`. The file is not held open, since that would lock h5py out of it.
  template <class Read>
  auto read(const Read& read) const {
    require_unchanged();
    auto content = read_file(path_, FileKind::trace, read);
    require_unchanged();
    return content;
  }
  void require_unchanged() const;

  std::string name;  ///< the path as it was given
  i64 first_sample = 0, samples = 0, numerics = 0;
  std::string device;
  std::vector<Recording> signals;

 private:
  std::filesystem::path path_;
  std::array<i64, 4> stamp_;
};

/// What the datasets under `/records` are, in the order in which they are computed.
std::vector<Recording> recordings_in(const h5::Group& root);

/// The first layer and signal that were recorded, and are no longer in the file.
std::optional<std::pair<std::string, std::string>> lost_signal(const h5::Group& root);

std::string dataset_path(const std::string& layer, const std::string& signal);

/// The choices in a resolved design, and none of its constants. Every layer that can have a design
/// of its own is named.
Build build_from(const Network& network, const Fields& resolved);

/// As `Trace::design`, with the options that change no bit but can set the width of a signal.
Design whole_design(const Trace& trace);

/// The attributes of a signal's dataset, checked against it, with no rows of values.
Signal signal_header(const h5::Dataset& dataset, const std::string& name, i64 samples);

void require_shape(const h5::Dataset& dataset, const std::string& name, const Shape& shape);
void require_rows(const h5::Dataset& dataset, const std::string& name, i64 samples);

template <class T>
Tensor<T> typed(const AnyTensor& values, const std::string& name) {
  if (!std::holds_alternative<Tensor<T>>(values)) fail("'", name, "' has a wrong element type");
  return std::get<Tensor<T>>(values);
}

/// Labels or durations, if there are any.
std::optional<Tensor<i64>> for_each_sample(const h5::Group& root, const std::string& name,
                                           i64 samples);

/// With any two rails behind the sample's axis.
Inputs input_rows(const h5::Dataset& inputs, i64 first, i64 count);

}  // namespace bitspike::detail
