#include "bitspike/layers/design/faults.hpp"

#include <cmath>

namespace bitspike::detail {
namespace {

constexpr int chance_bits = 24;

u32 chance_level(double chance) {
  return static_cast<u32>(std::rint(std::ldexp(chance, chance_bits)));
}

void require_chance(const char* name, double chance) {
  if (chance >= 0 && chance <= 1 && (chance == 0 || chance_level(chance) > 0)) return;
  fail(name, " must be 0, or a chance from 2^-24 to 1, not ", chance);
}

u32 ones_below(const Source& source, i64 unit, u32 level) {
  return philox_compare(source.philox_stream(unit, 0), 0, level, chance_bits);
}

}  // namespace

void validate(const Faults& faults) {
  require_chance("flip", faults.flip);
  require_chance("stuck_at_0", faults.stuck_at_0);
  require_chance("stuck_at_1", faults.stuck_at_1);
  require_chance("stuck_at_0 + stuck_at_1", faults.stuck_at_0 + faults.stuck_at_1);
  require_between("the faults' seed", faults.seed, 0, 0xFFFFFFFF);
  if (!faults.inputs && !faults.weights && !faults.stored_weights)
    fail("faults must be on something");
}

Fields to_fields(const Faults& faults) {
  return {{{"flip", faults.flip},
           {"stuck_at_0", faults.stuck_at_0},
           {"stuck_at_1", faults.stuck_at_1},
           {"seed", faults.seed},
           {"inputs", i64{faults.inputs}},
           {"weights", i64{faults.weights}},
           {"stored_weights", i64{faults.stored_weights}}}};
}

Faults faults_from(const Fields& fields) {
  const Faults faults{fields.get<double>("flip"),           fields.get<double>("stuck_at_0"),
                      fields.get<double>("stuck_at_1"),     fields.integer("seed"),
                      fields.integer("inputs") != 0,        fields.integer("weights") != 0,
                      fields.integer("stored_weights") != 0};
  validate(faults);
  return faults;
}

Corrupt make_corrupt(const Faults& faults, Use flips, int node, i64 units, i64 length, bool words) {
  const Philox generator{faults.seed, chance_bits};
  const int apart = static_cast<int>(Use::stuck_inputs) - static_cast<int>(Use::input_flips);
  const Source wires =
      make_source(generator, 1, static_cast<Use>(static_cast<int>(flips) + apart), node);
  const auto mask = [&](i64 unit, double chance) {
    const u32 ones = ones_below(wires, unit, chance_level(chance));
    return words ? ones & static_cast<u32>(tail_mask(length)) : 0U - (ones & 1);
  };
  std::vector<u32> low(units);
  std::vector<u32> high(units);
  for (i64 unit = 0; unit < units; ++unit) {
    low[unit] = mask(unit, faults.stuck_at_0);
    high[unit] = mask(unit, faults.stuck_at_0 + faults.stuck_at_1) & ~low[unit];
  }
  return {make_source(generator, length, flips, node),
          chance_level(faults.flip),
          {{units}, std::move(low)},
          {{units}, std::move(high)},
          words};
}

u32 corrupted(const Corrupt& step, i64 unit, u32 word) {
  const u32 flipped = word ^ ones_below(step.source, unit, step.flip_level);
  return ((flipped & ~step.stuck_low[unit]) | step.stuck_high[unit]) &
         static_cast<u32>(tail_mask(step.source.length));
}

}  // namespace bitspike::detail
