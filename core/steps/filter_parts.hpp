// A layer whose weights' streams are not kept runs a few filters at a time, and makes theirs anew.
#pragma once

#include <atomic>

#include "bitspike/core/backend.hpp"

namespace bitspike::detail {

/// The same filters of each group.
struct FilterPart {
  static FilterPart all(const Convolution& shape) { return {0, shape.group_filters()}; }

  Convolution of(Convolution shape) const;
  /// Without weights.
  GateConv of(const GateConv& step) const;

  i64 first, count;
};

/// What the streams of all weights take, with each group's filters rounded up to whole vectors.
i64 stream_bytes(const GateConv& step);

/// How many filters of each group to take at a time, so that a part has about `part_bytes` of the
/// layer's `bytes`. It is a multiple of every vector's lanes.
i64 filters_in_part(const Convolution& shape, i64 bytes, i64 part_bytes);

/// Joins the results that `run` gives for each part. Each is `output_bytes` for a filter and a
/// pixel. With more than one of `lanes`, threads share the queue.
Buffer run_parts(Queue& queue, const Convolution& shape, i64 samples, i64 output_bytes,
                 i64 part_filters, int lanes, const std::function<Buffer(FilterPart)>& run);

/// Counts the bytes that the living kernels of a device keep of what they could make again.
class Budget {
 public:
  /// The kernel that `make` gives, which holds `bytes` for as long as it lives. Null if all would
  /// then hold more than `ceiling`.
  std::unique_ptr<Kernel> keep(i64 bytes, i64 ceiling,
                               const std::function<std::unique_ptr<Kernel>()>& make);

 private:
  std::atomic<i64> held_ = 0;
};

}  // namespace bitspike::detail
