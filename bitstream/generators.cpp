#include "bitspike/bitstream/generators.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "bitspike/bitstream/sequences.hpp"
#include "bitspike/bitstream/streams.hpp"

namespace bitspike::detail {
namespace {

const std::map<std::string, Per> sharings{
    {"layer", Per::Layer}, {"input", Per::Input}, {"stream", Per::Stream}};
const std::map<std::string, Lfsr::Form> forms{{"fibonacci", Lfsr::Form::Fibonacci},
                                              {"galois", Lfsr::Form::Galois}};

const std::map<std::string, Lfsr::GeoSpan> geo_rules{{"geo", Lfsr::GeoSpan::Column},
                                                     {"geo_full", Lfsr::GeoSpan::Filter},
                                                     {"geo_2d", Lfsr::GeoSpan::Tap}};

void check_bits(const char* what, std::optional<i64> bits) {
  require_between(what, bits.value_or(0), 0, max_generator_bits);
}

void check(const Sobol& sobol) {
  require_between("Sobol's dimension", sobol.dimension, 1, sobol_dimensions);
  check_bits("Sobol's bits", sobol.bits);
}
Fields fields_of(const Sobol& sobol) {
  return {{{"generator", "Sobol"}, {"dimension", sobol.dimension}}};
}
Generator read_sobol(const Fields& from) {
  return Sobol{from.integer("dimension"), from.find<i64>("bits")};
}

void check(const Halton& halton) {
  require_between("Halton's base", halton.base, 2, 251);
  check_bits("Halton's bits", halton.bits);
}
Fields fields_of(const Halton& halton) {
  return {{{"generator", "Halton"}, {"base", halton.base}}};
}
Generator read_halton(const Fields& from) {
  return Halton{from.integer("base"), from.find<i64>("bits")};
}

void check(const Ramp& ramp) { check_bits("Ramp's bits", ramp.bits); }
Fields fields_of(const Ramp& /*ramp*/) { return {{{"generator", "Ramp"}}}; }
Generator read_ramp(const Fields& from) { return Ramp{from.find<i64>("bits")}; }

void check(const Table& table) {
  check_bits("Table's bits", table.bits);
  if (table.numbers.shape().size() != 1) {
    fail("Table's numbers must have one axis, not shape ", shape_text(table.numbers.shape()));
  }
  require_between("the size of a Table", table.numbers.size(), 1, max_length);
  const i64 top = (i64{1} << table.bits.value_or(max_generator_bits)) - 1;
  for (const i32 number : table.numbers) require_between("Table's numbers", number, 0, top);
}
Fields fields_of(const Table& table) {
  return {{{"generator", "Table"}, {"numbers", table.numbers}}};
}
Generator read_table(const Fields& from) {
  return Table{from.get<Tensor<i32>>("numbers").copy(), from.find<i64>("bits")};
}

void check(const Philox& philox) {
  require_between("Philox's seed", philox.seed, 0, 0xFFFFFFFF);
  require_between("Philox's bits", philox.bits, 1, max_generator_bits);
  const Sharing& own = philox.sharing;
  if (own.delay != 0 || own.rotation != 0 || own.skip != 0 || !own.restart || own.xor_mask != 0) {
    fail("Philox has no sequence to delay, rotate, skip, run on or XOR");
  }
}
Fields fields_of(const Philox& philox) {
  return {{{"generator", "Philox"}, {"seed", philox.seed}}};
}
Generator read_philox(const Fields& from) {
  return Philox{from.integer("seed"), from.integer("bits")};
}

void check(const Lfsr& lfsr) {
  require_between("Lfsr's bits", lfsr.bits, 2, max_generator_bits);
  require_between("Lfsr's compare_bits", lfsr.compare_bits.value_or(1), 1, lfsr.bits);
  const auto require_state = [&](const char* what, i64 state) {
    require_between(what, state, lfsr.with_zero ? 0 : 1, (i64{1} << lfsr.bits) - 1);
  };
  require_state("Lfsr's seed", lfsr.seed);
  if (lfsr.seeds && lfsr.seeds->size() == 0) fail("Lfsr's seeds are empty");
  for (const i32 seed : lfsr.seeds.value_or(Tensor<i32>())) require_state("Lfsr's seeds", seed);
  if ((lfsr.seed != 1 ? 1 : 0) + (lfsr.seeds ? 1 : 0) + (lfsr.geo_seeds ? 1 : 0) > 1) {
    fail("an Lfsr takes a seed or seeds, not both");
  }
  if (!lfsr.geo_seeds && lfsr.geo_span != Lfsr().geo_span) fail("geo_span is for geo_seeds");
  if (!lfsr.geo_seeds && lfsr.geo_channels) fail("geo_channels is for the seeds of GEO's rule");
  require_between("Lfsr's geo_channels", lfsr.geo_channels.value_or(1), 1, max_layer_elements);
  if (lfsr.geo_seeds && lfsr.sharing.per.value_or(Per::Stream) != Per::Stream) {
    fail("GEO's rule gives each stream a seed, so it takes no other sharing");
  }
  for (const i64 tap : lfsr.taps)
    require_between("Lfsr's taps, counted from 1,", tap, 1, lfsr.bits);
  const std::set<i64> distinct(lfsr.taps.begin(), lfsr.taps.end());
  if (!lfsr.taps.empty() && (!distinct.contains(lfsr.bits) || distinct.size() < lfsr.taps.size())) {
    fail("Lfsr's taps must include its top bit, ", lfsr.bits, ", and none twice, not ",
         shape_text(lfsr.taps));
  }
}
Fields fields_of(const Lfsr& lfsr) {
  Fields fields{{{"generator", "Lfsr"}, {"seed", lfsr.seed}}};
  if (!lfsr.taps.empty()) fields.values["taps"] = lfsr.taps;
  if (lfsr.form != Lfsr().form) fields.values["form"] = word_for(lfsr.form, forms);
  if (!lfsr.with_zero) fields.values["with_zero"] = i64{0};
  if (lfsr.compare_bits) fields.values["compare_bits"] = *lfsr.compare_bits;
  if (lfsr.seeds) fields.values["seeds"] = lfsr.seeds->reshaped({lfsr.seeds->size()});
  if (lfsr.geo_seeds) fields.values["seeds"] = word_for(lfsr.geo_span, geo_rules);
  if (lfsr.geo_channels) fields.values["geo_channels"] = *lfsr.geo_channels;
  return fields;
}
Generator read_lfsr(const Fields& from) {
  Lfsr lfsr{from.integer("bits"),
            from.integer("seed"),
            from.find<Shape>("taps").value_or(Shape()),
            chosen(from, "form", forms, Lfsr().form),
            from.find<i64>("with_zero").value_or(1) != 0,
            from.find<i64>("compare_bits")};
  lfsr.geo_channels = from.find<i64>("geo_channels");
  const auto seeds = from.values.find("seeds");
  if (seeds == from.values.end()) return lfsr;
  if (const auto* rule = std::get_if<std::string>(&seeds->second)) {
    lfsr.geo_seeds = true;
    lfsr.geo_span = choose("a rule for seeds", *rule, geo_rules);
  } else {
    lfsr.seeds = from.get<Tensor<i32>>("seeds").copy();
  }
  return lfsr;
}

void check(const GivenStreams& given) { Streams::from_words(given.words, given.length); }
Fields fields_of(const GivenStreams& given) {
  return {{{"generator", "Streams"}, {"words", given.words}, {"length", given.length}}};
}
Generator read_streams(const Fields& from) {
  return GivenStreams{from.get<Tensor<u64>>("words").copy(), from.integer("length")};
}

void check(const Automatic& /*automatic*/) {
  fail("only the generators of a design's inputs and weights can be automatic");
}
Fields fields_of(const Automatic& /*automatic*/) { return {{{"generator", "Automatic"}}}; }

template <class Which>
concept Numbers = requires(Which which) {
  which.sharing;
};

/// The width of the numbers that it compares, if that is known without a length.
std::optional<i64> known_width(const Generator& generator) {
  const auto bits = []<class Which>(const Which& which) -> std::optional<i64> {
    if constexpr (std::is_same_v<Which, Lfsr>) return which.compare_bits.value_or(which.bits);
    if constexpr (Numbers<Which>) return which.bits;
    return {};
  };
  return std::visit(bits, generator);
}

Sharing given_sharing(const Generator& generator) {
  const auto own = []<class Which>(const Which& which) -> Sharing {
    if constexpr (Numbers<Which>) return which.sharing;
    return {};
  };
  return std::visit(own, generator);
}

bool generators_differ(const Generator& generator) {
  const auto* lfsr = std::get_if<Lfsr>(&generator);
  const Sharing given = given_sharing(generator);
  return given.delay != 0 || given.rotation != 0 || std::holds_alternative<Philox>(generator) ||
         (lfsr != nullptr && (lfsr->seeds || lfsr->geo_seeds));
}

void check_xor(const Generator& generator) {
  const i64 bits = known_width(generator).value_or(max_generator_bits);
  const i64 mask = given_sharing(generator).xor_mask;
  if (mask >= 0 && mask < i64{1} << bits) return;
  fail("the xor of numbers of ", bits, " bits must be from 0 to ", (i64{1} << bits) - 1, ", not ",
       mask);
}

void check_sharing(const Generator& generator) {
  const Sharing sharing = sharing_of(generator);
  check_xor(generator);
  require_between("a generator's delay", sharing.delay, -max_length, max_length);
  require_between("a generator's rotation", sharing.rotation, -max_generator_bits,
                  max_generator_bits);
  require_between("a generator's skip", sharing.skip, 0, max_length);
  if (std::holds_alternative<Philox>(generator)) return;
  if (generators_differ(generator) && sharing.per == Per::Layer) {
    fail(
        "a delay, a rotation or seeds tell generators apart, but with sharing='layer' there is "
        "one");
  }
  if (!generators_differ(generator) && sharing.per != Per::Layer) {
    fail("with sharing='", word_for(*sharing.per, sharings),
         "' all generators would still be the same: give a delay, a rotation, or an Lfsr's seeds");
  }
}

}  // namespace

void validate(const Generator& generator) {
  std::visit([](const auto& which) { check(which); }, generator);
  check_sharing(generator);
}

void validate_length(i64 length) { require_between("length", length, 1, max_length); }

Sharing sharing_of(const Generator& generator) {
  Sharing sharing = given_sharing(generator);
  if (!sharing.per) sharing.per = generators_differ(generator) ? Per::Stream : Per::Layer;
  return sharing;
}

Generator resolved(Generator generator, i64 length, int least_bits) {
  validate_length(length);
  const auto* table = std::get_if<Table>(&generator);
  const u64 largest = table != nullptr ? std::ranges::max(table->numbers) : length - 1;
  const auto fill = [&](auto& which) {
    if constexpr (requires { which.bits.reset(); }) {
      if (!which.bits) which.bits = std::max<i64>(std::bit_width(largest), least_bits);
    }
  };
  std::visit(fill, generator);
  check_xor(generator);
  return generator;
}

int width_of(const Generator& generator, i64 length) {
  const std::optional<i64> bits = known_width(resolved(generator, length));
  if (!bits)
    fail("given streams are for a layer's weights; a network's input streams go to its run");
  return static_cast<int>(*bits);
}

Fields to_fields(const Generator& generator) {
  const auto own = []<class Which>(const Which& which) {
    Fields fields = fields_of(which);
    if constexpr (Numbers<Which>) {
      if (const std::optional<i64> bits = which.bits) fields.values["bits"] = *bits;
    }
    return fields;
  };
  Fields fields = std::visit(own, generator);
  const Sharing sharing = given_sharing(generator);
  if (sharing.per) fields.values["sharing"] = word_for(*sharing.per, sharings);
  if (sharing.delay != 0) fields.values["delay"] = sharing.delay;
  if (sharing.rotation != 0) fields.values["rotation"] = sharing.rotation;
  if (sharing.skip != 0) fields.values["skip"] = sharing.skip;
  if (sharing.xor_mask != 0) fields.values["xor"] = sharing.xor_mask;
  if (!sharing.restart) fields.values["restart"] = i64{0};
  return fields;
}

Generator generator_from(const Fields& fields) {
  Generator generator =
      choose<Generator (*)(const Fields&)>("the generator", fields.word("generator"),
                                           {{"Halton", read_halton},
                                            {"Lfsr", read_lfsr},
                                            {"Philox", read_philox},
                                            {"Ramp", read_ramp},
                                            {"Sobol", read_sobol},
                                            {"Streams", read_streams},
                                            {"Table", read_table}})(fields);
  const auto number = [&](const char* name) { return fields.find<i64>(name).value_or(0); };
  Sharing sharing{{},
                  number("delay"),
                  number("rotation"),
                  number("skip"),
                  fields.find<i64>("restart") != 0,
                  number("xor")};
  if (fields.values.contains("sharing"))
    sharing.per = choose("sharing", fields.word("sharing"), sharings);
  std::visit(
      [&]<class Which>(Which& which) {
        if constexpr (Numbers<Which>) which.sharing = sharing;
      },
      generator);
  validate(generator);
  return generator;
}

std::string describe(const Generator& generator) {
  Fields fields = to_fields(generator);
  const std::string name = fields.word("generator");
  fields.values.erase("generator");
  return call_text(name, fields);
}

}  // namespace bitspike::detail
