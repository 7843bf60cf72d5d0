// One element's share of a step of the gated delta rule.
#pragma once

#include "bitspike/core/rules/floats.h"

BS_RULES_BEGIN

// A row of the state times a key or a query is this many chains of fused multiply-adds from +0,
// with column j in chain j % 32. They add up in the tree of a sum, and `finish_sum` ends it.
#define BS_DELTA_CHAINS 32

// `recalled` is the decayed row times the key.
BS_RULE float delta_correction(float value, float recalled, float beta) {
  return beta * (value - recalled);
}

BS_RULE float delta_update(float decayed, float correction, float key) {
  return finish_sum(BS_FMA(correction, key, decayed));
}

// `read` is the updated row times the query.
BS_RULE float delta_output(float read, float scale) { return finish_sum(scale * read); }

BS_RULES_END
