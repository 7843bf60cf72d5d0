#include "bitspike/engine/compile/idle_options.hpp"

#include <algorithm>
#include <set>

#include "bitspike/bitstream/sources.hpp"

namespace bitspike::detail {
namespace {

/// A layer with a design of its own, and what decides which options it has a use for.
struct User {
  const Placement& placement;
  bool is_weighted, before_norm;
  bool has_link;            ///< it sends streams, or may encode anew those that do not fit it
  bool makes_streams;       ///< by the generator of its inputs: those, or streams for later layers
  bool has_counter_adders;  ///< for its own sums, or for the pools and joins behind it
};

bool regenerates(const Placement& placement) {
  const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
  return design != nullptr && design->link.kind == Link::Kind::Regenerated;
}

/// Whether a layer that takes streams is given an edge that is none of their length.
bool encodes_an_edge(const Network& network, const Build& build, const Placement& join) {
  return std::ranges::any_of(network.nodes()[join.node].sources, [&](int source) {
    return source == Network::input || !build.outline[source].passing.sends ||
           std::get<Stochastic>(build.outline[source].arithmetic).length !=
               std::get<Stochastic>(join.arithmetic).length;
  });
}

/// `behind` has the layers whose streams its design governs.
User user_of(const Network& network, const Build& build, const Placement& own,
             const std::vector<const Placement*>& behind, bool before_norm) {
  const bool is_weighted = network.nodes()[own.node].layer->role() == Role::weighted;
  User user{own,
            is_weighted,
            before_norm,
            own.passing.sends || (own.passing.takes && regenerates(own)),
            own.is_product || (is_weighted && own.encodes),
            own.stage == Stage::streams ||
                ((own.passing.takes || own.passing.sends) && !regenerates(own))};
  for (const Placement* other : behind) {
    if (encodes_an_edge(network, build, *other)) user.makes_streams = true;
    const Network::Node& node = network.nodes()[other->node];
    if (node.sources.size() > 1 || node.layer->effect() == Effect::adds)
      user.has_counter_adders = true;
  }
  if (user.has_link && regenerates(own) &&
      is_automatic(std::get<Stochastic>(own.arithmetic).link.generator))
    user.makes_streams = true;
  return user;
}

struct Option {
  const char* name;
  /// Puts its default into a design.
  std::function<void(Arithmetic&)> reset;
  std::function<bool(const User&)> is_used_by;
  const char* purpose;
};

template <class Kind, class Change>
std::function<void(Arithmetic&)> in(const Change& change) {
  return [change](Arithmetic& arithmetic) {
    if (auto* design = std::get_if<Kind>(&arithmetic)) change(*design);
  };
}

template <class Change>
std::function<void(Arithmetic&)> in_both(const Change& change) {
  return [change](Arithmetic& arithmetic) {
    in<Fixed>(change)(arithmetic);
    in<Stochastic>(change)(arithmetic);
  };
}

template <class Kind, class T>
std::function<void(Arithmetic&)> usual(T Kind::*member) {
  return in<Kind>([member](Kind& design) { design.*member = Kind().*member; });
}

template <class T>
std::function<void(Arithmetic&)> usual_state(T NeuronFormat::*member) {
  return in_both([member](auto& design) { design.state.*member = NeuronFormat().*member; });
}

void restart_inputs(Stochastic& design) {
  std::visit(
      [](auto& generator) {
        if constexpr (requires { generator.sharing; }) generator.sharing.restart = true;
      },
      design.inputs);
}

const std::vector<Option>& all_options() {
  static const auto has_weights = [](const User& user) { return user.is_weighted; };
  static const auto multiplies = [](const User& user) {
    return user.is_weighted || user.placement.is_product;
  };
  static const auto encodes = [](const User& user) {
    return user.placement.is_product || (user.is_weighted && user.placement.encodes);
  };
  const auto has_registers = [](const User& user) {
    return !multiplies(user) || user.has_counter_adders;
  };
  const auto scales = [](const User& user) {
    return user.placement.is_product || (user.is_weighted && !user.placement.spikes);
  };
  const auto has_words = [](const User& user) {
    const auto& spikes = user.placement.spikes;
    return user.placement.is_product ||
           (user.is_weighted && (!spikes || spikes->top > whole_counts));
  };
  const auto runs_on = [](const User& user) {
    const auto* design = std::get_if<Stochastic>(&user.placement.arithmetic);
    return user.makes_streams && design != nullptr &&
           !repeats_within(design->inputs, design->length);
  };
  const char* weights = "dense and convolution layers";
  const char* numbers = "layers that are given numbers, not spikes or streams";
  const char* registers = "neurons, and layers that stream through counter-adders";
  static const std::vector<Option> options{
      {"inputs", usual(&Stochastic::inputs), [](const User& user) { return user.makes_streams; },
       numbers},
      {"restart=False", in<Stochastic>(restart_inputs), runs_on,
       "lengths that are not a whole number of the generator's periods"},
      {"input_levels",
       in_both([](auto& design) { design.input_levels = {.scale = design.input_levels.scale}; }),
       encodes, numbers},
      {"the scale of input_levels",
       in_both([](auto& design) { design.input_levels.scale.reset(); }), scales, numbers},
      {"activation_bits", usual(&Fixed::activation_bits), has_words, numbers},
      {"weights", usual(&Stochastic::weights), multiplies, weights},
      {"weight_levels", in_both([](auto& design) { design.weight_levels = {}; }), has_weights,
       weights},
      {"weight_bits", usual(&Fixed::weight_bits), has_weights, weights},
      {"coding", usual(&Stochastic::coding), multiplies, weights},
      {"multiplier", in<Stochastic>([](Stochastic& design) {
         design.multiplier = Multiplier::Gate;
         design.gate.reset();
       }),
       multiplies, weights},
      {"link", usual(&Stochastic::link), [](const User& user) { return user.has_link; },
       "layers that pass streams on"},
      {"cycles_per_step", usual(&Stochastic::cycles_per_step),
       [](const User& user) { return user.is_weighted && user.placement.one_bit_a_step; },
       "the synapses of a network with neurons"},
      {"adder", usual(&Stochastic::adder), multiplies, weights},
      {"accumulator_bits", in<Fixed>([](Fixed& design) {
         design.accumulator_bits.reset();
         design.overflow = Fixed().overflow;
       }),
       multiplies, weights},
      {"faults", in_both([](auto& design) { design.faults.reset(); }), multiplies, weights},
      {"fold_batch_norm",
       in_both([]<class Kind>(Kind& design) { design.fold_batch_norm = Kind().fold_batch_norm; }),
       [](const User& user) { return user.before_norm; }, "layers that a batch norm alone reads"},
      {"state_bits", usual_state(&NeuronFormat::bits), has_registers, registers},
      {"state_fraction_bits", usual_state(&NeuronFormat::fraction_bits), has_registers, registers},
      {"state_swing_bits", usual_state(&NeuronFormat::swing_bits), has_registers, registers},
      {"state_overflow", usual_state(&NeuronFormat::overflow), has_registers, registers},
      {"state_rounding", usual_state(&NeuronFormat::rounding), has_registers, registers},
      {"state_decay", usual_state(&NeuronFormat::decay),
       [](const User& user) { return !multiplies(user); }, "neurons"},
      {"coefficient_bits", usual_state(&NeuronFormat::coefficient_bits), has_registers, registers}};
  return options;
}

/// The fields of a design that `reset` changes: none if the option has its default.
Fields value_of(const Option& option, const Arithmetic& arithmetic) {
  Arithmetic changed = arithmetic;
  option.reset(changed);
  const Fields plain = choices_of(changed);
  Fields own = choices_of(arithmetic);
  std::erase_if(own.values, [&](const auto& each) { return !first_difference({{each}}, plain); });
  std::erase_if(own.groups, [&](const auto& each) {
    return plain.groups.contains(each.first) && are_equal(each.second, plain.group(each.first));
  });
  return own;
}

/// Takes the idle options out of the design, and tells of each. A null layer is the network's own.
Design prune(const Network& network, const Build& build,
             const std::function<void(const std::string*, const Option&)>& tell) {
  const BuiltNodes built(network, build.design, false);
  Design design = build.design;
  const auto prune_entry = [&](const std::string* layer, Arithmetic& entry,
                               const std::vector<User>& users) {
    for (const Option& option : all_options()) {
      if (std::ranges::any_of(users, option.is_used_by)) continue;
      const Fields given = value_of(option, entry);
      if (are_equal(given, {})) continue;
      option.reset(entry);
      // What only repeats the network's design asks nothing of the layer.
      if (layer == nullptr || !are_equal(given, value_of(option, build.design.base)))
        tell(layer, option);
    }
  };
  std::vector<std::vector<const Placement*>> behind(network.nodes().size());
  for (const Placement& placement : build.outline) {
    const std::optional<int> origin = placement.passing.origin;
    if (origin && origin != placement.node && placement.passing.takes)
      behind[*origin].push_back(&placement);
  }
  std::vector<User> all;
  for (const Placement& placement : build.outline) {
    if (!has_own_design(*network.nodes()[placement.node].layer)) continue;
    const User user = user_of(network, build, placement, behind[placement.node],
                              built.folds[placement.node].has_value());
    const auto own = design.layers.find(placement.name);
    if (own != design.layers.end()) prune_entry(&own->first, own->second, {user});
    // A design for one layer is often the network's with a change, so that counts as a use too.
    if (placement.arithmetic.index() == design.base.index()) all.push_back(user);
  }
  prune_entry(nullptr, design.base, all);
  return design;
}

std::set<std::string> idle_blocks(const Build& build) {
  std::set<std::string> keys;
  const auto add = [&](const Arithmetic& arithmetic) {
    const auto* design = std::get_if<Stochastic>(&arithmetic);
    if (design == nullptr) return;
    for (const auto& named : design->blocks) keys.insert(named.first);
  };
  add(build.design.base);
  for (const auto& own : build.design.layers) add(own.second);
  for (const Placement& placement : build.outline) keys.erase(placement.passing.block_key);
  return keys;
}

}  // namespace

std::optional<std::string> idle_options_warning(const Network& network, const Build& build) {
  if (build.is_from_trace) return {};
  std::string warning;
  prune(network, build, [&](const std::string* layer, const Option& option) {
    warning += text(warning.empty() ? "" : "; ",
                    layer != nullptr ? text("layer '", *layer, "'") : "this network",
                    " has no use for ", option.name, ", which is for ", option.purpose);
  });
  for (const std::string& key : idle_blocks(build)) {
    warning +=
        text(warning.empty() ? "" : "; ", "this network has no use for blocks['", key,
             "'], which is for such a layer behind a stochastic one, in a network without state");
  }
  if (build.has_idle_range_rule) {
    warning += text(warning.empty() ? "" : "; ",
                    "this simulator has no use for range_rule, which is for calibration");
  }
  return warning.empty() ? std::nullopt : std::optional(warning);
}

Design without_idle_options(const Network& network, const Build& build) {
  return prune(network, build, [](const std::string* /*layer*/, const Option& /*option*/) {});
}

}  // namespace bitspike::detail
