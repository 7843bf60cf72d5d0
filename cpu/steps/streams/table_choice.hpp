#pragma once

#include "bitspike/cpu/steps/streams/table_conv.hpp"

namespace bitspike::detail::cpu {

/// A table that a layer can have, before it is made.
struct TableOffer {
  std::string kind;
  double sample_seconds;
  std::function<Table()> make;
};

/// They refer to the arguments.
std::vector<TableOffer> table_offers(const Isa& isa, const StochasticConv& step);

/// Looks the counts up in a table. Null if no table beats `seconds_to_beat` for a sample.
std::unique_ptr<Kernel> drive_by_table(const Isa& isa, const StochasticConv& step,
                                       double seconds_to_beat);

}  // namespace bitspike::detail::cpu
