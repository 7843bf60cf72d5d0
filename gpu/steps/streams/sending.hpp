#pragma once

#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {

/// The step's senders, as the cheapest kind that gives the same bits.
std::optional<Sending> sending_of(const GateConv& step);
Sending sending_of(const SumStreams& step);

/// What a kernel is given for the SENDING_ARGUMENTS of sending.cl: nulls, if the step sends
/// nothing.
struct ResidentSending {
  template <class Sends>
  ResidentSending(DeviceQueue& queue, const Sends& step) {
    const std::optional<Sending> sends = sending_of(step);
    if (!sends) return;
    rule = sends->rule;
    scales = queue.upload(sends->scales);
    offsets = queue.upload(sends->offsets);
    table = upload_any(queue, sends->table);
  }

  /// Defines SENDS and IN_RAILS.
  std::string options() const {
    return text(" -DSENDS=", rule.kind, " -DIN_RAILS=", std::max(rule.in_rails, 1));
  }

  Sender rule{};
  Buffer scales, offsets, table;
};

}  // namespace bitspike::detail::gpu
