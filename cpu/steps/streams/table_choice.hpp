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

}  // namespace bitspike::detail::cpu
