#include "bitspike/layers/equations/scales.hpp"

#include <cmath>
#include <limits>
#include <set>

namespace bitspike::detail {
namespace {

using ByName = Sensitivity::ByName;

/// The leak that stands for none.
constexpr double nominal_leak = 0x1p-16;

class ScaleFinder {
 public:
  ScaleFinder(const Equations& equations, const Formula& formula, const Sensitivity& sensitivity,
              const ByName& ranges)
      : equations_(equations),
        formula_(formula),
        sensitivity_(sensitivity),
        ranges_(ranges),
        decides_(read_by(formula.fires)) {
    for (const std::string& name : formula.inputs) sizes_[name] = range_of(name);
    for (const auto& [name, first] : equations.state)
      sizes_[name] = std::max(range_of(name), largest_magnitude(first));
    goals_ = sizes_;
  }

  std::map<std::string, VariableScale> scales() && {
    for (const std::string& name : formula_.inputs)
      found_[name] = {sizes_.at(name), sizes_.at(name)};
    for (const auto& each : equations_.state) settle(each.first);
    const std::vector<double> sizes = sensitivity_.sizes(sizes_);
    const std::vector<double> goals = sensitivity_.sizes(goals_);
    const auto note_passing = [&](const std::string& name, int term) {
      VariableScale& own = found_[name];
      own.size = range_of(name) > 0 ? range_of(name) : std::max(own.size, sizes[term]);
      own.goal = std::max(own.goal, goals[term]);
    };
    for (int i = 0; i < std::ssize(sizes); ++i) {
      const Term& term = formula_.terms[i];
      if (term.kind == term_assign && !sensitivity_.is_source(term)) note_passing(term.name, i);
    }
    note_passing(output_name, formula_.output);
    return std::move(found_);
  }

 private:
  /// What one step gives a variable, and what many steps do.
  struct Drive {
    double once = 0, lasting = 0;
    double constant = 0;  ///< the largest that it is set to, which the other two leave out
  };

  double range_of(const std::string& name) const {
    if (ranges_.contains(name)) return ranges_.at(name);
    const auto stated = equations_.formats.find(name);
    if (stated == equations_.formats.end()) return 0;
    return std::ldexp(stated->second.unit, static_cast<int>(stated->second.bits / 2));
  }

  /// The terms that it follows from within a step, as far as the sources.
  std::vector<bool> read_by(std::optional<int> result) const {
    std::vector<bool> is_read(formula_.terms.size());
    if (result) is_read[*result] = true;
    for (std::size_t i = is_read.size(); i-- > 0;) {
      if (!is_read[i] || sensitivity_.is_source(formula_.terms[i])) continue;
      for (const int operand : formula_.terms[i].operands) {
        if (operand != Operation::none) is_read[operand] = true;
      }
    }
    return is_read;
  }

  /// The largest value at which it tips a comparison of `fires`, or 0. Of a constant the least
  /// entry counts, since a large one may stand for infinity.
  double threshold(const std::string& name) const {
    const std::vector<double> sizes = sensitivity_.sizes(sizes_, name);
    double largest = 0;
    for (int i = 0; i < std::ssize(sizes); ++i) {
      const Term& term = formula_.terms[i];
      if (!decides_[i] || !Formula::compares(term)) continue;
      const double gain = sensitivity_.gain(i, name, sizes);
      if (gain == 0) continue;
      for (const int side : {term.operands[0], term.operands[1]}) {
        const bool is_constant = formula_.terms[side].is_constant;
        largest = std::max(largest, (is_constant ? sensitivity_.least(side) : sizes[side]) / gain);
      }
    }
    return largest;
  }

  /// What gathers over many steps stops at `limit`.
  Drive drive(const std::string& name, const ByName& sources, double leak, double limit) const {
    const std::vector<double> sizes = sensitivity_.sizes(sources, name);
    Drive found;
    for (const int at : sensitivity_.assignments(name)) {
      const int value = formula_.terms[at].operands[0];
      if (formula_.terms[value].is_constant) {
        found.constant = std::max(found.constant, sizes[value]);
        continue;
      }
      // Spikes are rare, so what they add gathers only where nothing leaks.
      const bool gathers =
          !sensitivity_.is_in_reset(at) || (leak == 0 && sensitivity_.gain(value, name, sizes) > 0);
      const double gathered = gathers ? sizes[value] / (leak > 0 ? leak : nominal_leak) : 0;
      found.once = std::max(found.once, sizes[value]);
      found.lasting = std::max({found.lasting, sizes[value], std::min(gathered, limit)});
    }
    return found;
  }

  VariableScale scale_of(const std::string& name) const {
    constexpr double unlimited = std::numeric_limits<double>::infinity();
    // The neuron that is driven hardest tends to be the fastest.
    const double leak = sensitivity_.leak(name).most;
    const Drive now = drive(name, sizes_, leak, unlimited);
    VariableScale scale{.size = sizes_.at(name), .goal = 0, .is_estimate = range_of(name) == 0};
    if (scale.is_estimate) scale.size = std::max({scale.size, now.once, now.constant});
    if (now.lasting < scale.size) scale.detail = now.lasting;

    // A clock is compared too, but runs on.
    const std::vector<int> all = sensitivity_.assignments(name);
    const bool returns = leak > 0 || (!all.empty() && !sensitivity_.is_in_reset(all.front()) &&
                                      sensitivity_.is_in_reset(all.back()));
    double limit = unlimited;
    if (const double point = returns ? threshold(name) : 0; point > 0) {
      const double swing =
          std::max({point, now.constant, largest_magnitude(equations_.state.at(name))});
      scale.detail = scale.detail > 0 ? std::min(scale.detail, swing) : swing;
      scale.is_estimate = false;
      if (leak == 0) limit = swing;
    }
    const Drive later = drive(name, goals_, leak, limit);
    scale.goal = std::max({later.lasting, scale.size, now.constant});
    scale.step = later.once;
    return scale;
  }

  /// After what it reads. Around a circle, that is taken as it was seen.
  void settle(const std::string& name) {
    if (!begun_.insert(name).second) return;
    for (const int at : sensitivity_.assignments(name)) {
      const std::vector<bool> is_read = read_by(formula_.terms[at].operands[0]);
      for (std::size_t i = 0; i < is_read.size(); ++i) {
        const std::string& read = formula_.terms[i].name;
        if (is_read[i] && equations_.state.contains(read)) settle(read);
      }
    }
    const VariableScale scale = scale_of(name);
    found_[name] = scale;
    sizes_[name] = scale.size;
    goals_[name] = scale.goal;
  }

  const Equations& equations_;
  const Formula& formula_;
  const Sensitivity& sensitivity_;
  const ByName& ranges_;
  std::vector<bool> decides_;
  ByName sizes_, goals_;  ///< of the sources
  std::set<std::string> begun_;
  std::map<std::string, VariableScale> found_;
};

}  // namespace

std::map<std::string, VariableScale> scales_of(const Equations& equations, const Formula& formula,
                                               const Sensitivity& sensitivity,
                                               const ByName& ranges) {
  return ScaleFinder(equations, formula, sensitivity, ranges).scales();
}

}  // namespace bitspike::detail
