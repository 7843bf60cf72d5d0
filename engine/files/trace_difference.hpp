// Finding the first difference, and putting it into words.
#pragma once

#include "bitspike/core/fields.hpp"
#include "bitspike/engine/files/verify.hpp"

namespace bitspike::detail {

/// How a message names the two things compared.
struct Sides {
  std::string a, b;
};

/// A part of a dataset.
struct Excerpt {
  std::string path;
  std::vector<std::string> axes;  ///< or none, if they have no names
  /// Where it starts, along as many axes as this has. The first counts in the whole data set.
  Shape origin;
};

/// The first bit that differs between two tensors of one type and shape. Its message begins with
/// the path, and it names no layer or signal.
std::optional<Verification> differing_bit(const AnyTensor& a, const AnyTensor& b,
                                          const Excerpt& excerpt, const Sides& sides);

/// The same difference, as that of a layer's signal.
Verification of_signal(Verification difference, const std::string& layer,
                       const std::string& signal);

/// The path of the first field that differs or that one side lacks, with what each side has.
std::optional<std::string> differing_field(const Fields& a, const Fields& b, const Sides& sides);

/// As the public `compare`, with other names for the two.
Verification compare_traces(const Trace& a, const Trace& b, const Sides& sides);

}  // namespace bitspike::detail
