#include "bitspike/engine/compile/fusion.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace bitspike::detail {
namespace {

bool pools(const Window& window) {
  const auto along = [](const Axis& axis) { return axis.kernel > 1 || axis.stride > 1; };
  return along(window.rows) || along(window.columns);
}

// Each of these makes `step` do `next` too, if that gives the same bits.

bool fuse(RealConv& step, const Activation& next) { return next.is_relu() && (step.relu = true); }

bool has_later_steps(const Rescale& step) { return step.clip || step.activation || step.quantise; }

bool fuse(Rescale& step, const Activation& next) {
  if (has_later_steps(step)) return false;
  if (next.is_relu()) return step.relu = true;
  if (!std::holds_alternative<RealScale>(step.scale)) return false;
  step.activation = next;
  return true;
}

bool fuse(Rescale& step, const Pool& next) {
  if (next.kind != Pool::Kind::max || has_later_steps(step) || pools(step.pool)) return false;
  // A reshape between the two is no step, but changes what a window covers.
  const auto image = [](const Window& window) {
    return std::array{window.rows.size, window.columns.size, window.channels};
  };
  if (image(step.pool) != image(next.window)) return false;
  step.pool = next.window;
  return true;
}

bool fuse(Rescale& step, const Quantise& next) {
  if (step.clip || step.quantise) return false;
  if (next.scale && std::holds_alternative<RealScale>(step.scale)) {
    step.quantise = next;
    return true;
  }
  if (next.scale || next.offset != 0 || step.activation) return false;
  step.clip = next.clip;
  return true;
}

bool fuse(StreamBits& step, const PackRails& next) {
  if (step.constant) step.rails = next.rails;
  return step.constant;
}

/// The most spikes in each element of the step's result, or 0 if that is not spikes as reals.
i32 spikes_per_step(const SpikeTrains& step) { return step.form == SpikeForm::real ? 1 : 0; }
i32 spikes_per_step(const Neurons& step) {
  const bool spikes = step.form == SpikeForm::real && step.signal == Neurons::Signal::output;
  return spikes ? step.kind.max_spikes : 0;
}

template <class Spikes>
bool fuse(Spikes& step, const PackSpikes& /*next*/) {
  if (spikes_per_step(step) != 1) return false;
  step.form = SpikeForm::packed;
  return true;
}

/// Whether up to so many spikes become as many levels.
bool keeps_spikes(const Quantise& step, i32 most) {
  return -most >= step.clip.low && most <= step.clip.high && step.scale == 1.0F && step.offset == 0;
}

template <class Spikes>
bool fuse(Spikes& step, const Quantise& next) {
  const i32 most = spikes_per_step(step);
  if (most == 0 || !keeps_spikes(next, most)) return false;
  step.form = SpikeForm::level;
  return true;
}

/// The pairs are listed, since a visit of all pairs of steps takes a minute to compile.
template <class First, class... Next>
bool fuses(Step& step, const Step& next) {
  auto* first = std::get_if<First>(&step);
  return first != nullptr &&
         (... || (std::holds_alternative<Next>(next) && fuse(*first, std::get<Next>(next))));
}

/// The dense layer whose result is `value`, if it alone reads the spikes that `neurons` fired last.
std::optional<Neurons::Feedback> feedback_at(const std::vector<Task>& tasks,
                                             const std::vector<int>& reads, int value,
                                             int neurons) {
  const auto step = [&]() -> const Step& { return tasks[value].instruction.step; };
  const auto go_back = [&] {
    const bool alone = reads[value] == 1 && value > 0 && !tasks[value].instruction.carried_slot;
    if (alone) value = tasks[value].instruction.operands[0];
    return alone;
  };
  const LevelScale* scale = plain_scale(step());
  if (scale != nullptr && !go_back()) return {};
  const auto* dense = std::get_if<SpikeDense>(&step());
  const auto* cycles = std::get_if<CycleConv>(&step());
  if ((dense == nullptr && cycles == nullptr) || !go_back()) return {};
  if (cycles != nullptr) {
    const auto* levels = std::get_if<Quantise>(&step());
    const NeuronKind& kind = std::get<Neurons>(tasks[neurons].instruction.step).kind;
    if (scale == nullptr || cycles->several || !cycles->is_dense() || cycles->shape.groups > 1 ||
        !cycles->has_small_table() || levels == nullptr || !keeps_spikes(*levels, 1) ||
        kind.max_spikes != 1) {
      return {};
    }
  }
  if (!go_back()) return {};
  const Instruction& spikes = tasks[value].instruction;
  if (!spikes.carried_slot || spikes.state != neurons || reads[value] > 1) return {};
  if (cycles != nullptr) return Neurons::Feedback{*cycles, *scale};
  return Neurons::Feedback{*dense, scale != nullptr ? std::optional(*scale) : std::nullopt};
}

bool adds_two_values(const Instruction& instruction) {
  const auto* step = std::get_if<Elementwise>(&instruction.step);
  const auto whole = [&](const auto& operand) {
    return !operand.constant && operand.elements == element_count(step->shape);
  };
  return step != nullptr && (step->op == Operator::add || step->op == Operator::add_levels) &&
         std::ranges::all_of(step->operands, whole);
}

}  // namespace

const LevelScale* plain_scale(const Step& step) {
  const auto* rescale = std::get_if<Rescale>(&step);
  if (rescale == nullptr || rescale->relu || rescale->clip || rescale->wide ||
      pools(rescale->pool)) {
    return nullptr;
  }
  return std::get_if<LevelScale>(&rescale->scale);
}

bool absorb(Step& step, const Step& next) {
  const auto* neurons = std::get_if<Neurons>(&next);
  if (neurons != nullptr && neurons->operands() > 1) return false;
  if (const LevelScale* scale = plain_scale(step); neurons != nullptr && scale != nullptr) {
    Neurons scaled = *neurons;
    scaled.scale = *scale;
    step = scaled;
    return true;
  }
  return fuses<RealConv, Activation>(step, next) ||
         fuses<Rescale, Activation, Pool, Quantise>(step, next) ||
         fuses<StreamBits, PackRails>(step, next) ||
         fuses<SpikeTrains, PackSpikes, Quantise>(step, next) ||
         fuses<Neurons, PackSpikes, Quantise>(step, next);
}

void absorb_feedback(std::vector<Task>& tasks, const std::vector<int>& reads) {
  std::map<int, std::vector<Task*>> by_state;
  for (Task& task : tasks) {
    const auto* neurons = std::get_if<Neurons>(&task.instruction.step);
    if (reads[task.value] > 0 && neurons != nullptr && neurons->operands() == 1) {
      by_state[task.instruction.state].push_back(&task);
    }
  }
  for (const auto& [neurons, signals] : by_state) {
    const int sum = tasks[neurons].instruction.operands[0];
    const Instruction& adder = tasks[sum].instruction;
    if (!adds_two_values(adder) || reads[sum] != std::ssize(signals)) continue;
    for (const int own : {0, 1}) {
      const auto feedback = feedback_at(tasks, reads, adder.operands[own], neurons);
      if (!feedback) continue;
      for (Task* task : signals) {
        std::get<Neurons>(task->instruction.step).feedback = feedback;
        task->instruction.operands = {adder.operands[1 - own]};
        task->fused.insert(task->fused.begin(), adder.operands[own]);
      }
      break;
    }
  }
}

}  // namespace bitspike::detail
