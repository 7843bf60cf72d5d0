#include "bitspike/engine/schedule.hpp"

#include <map>

namespace bitspike::detail {
namespace {

// Each of these makes `step` do `next` too, if that gives the same bits.

template <class First, class Next>
bool absorb(First& /*step*/, const Next& /*next*/) {
  return false;
}

bool absorb(RealConv& step, const Relu& /*next*/) { return step.relu = true; }

bool absorb(Rescale& step, const Relu& /*next*/) { return !step.clip && (step.relu = true); }

bool absorb(Rescale& step, const Pool& next) {
  const auto pools = [](const Axis& axis) { return axis.kernel > 1 || axis.stride > 1; };
  if (next.kind != Pool::Kind::max || step.clip || pools(step.pool.rows) ||
      pools(step.pool.columns)) {
    return false;
  }
  step.pool = next.window;
  return true;
}

bool absorb(Rescale& step, const ToLevels& next) {
  if (next.scale || next.offset != 0 || step.clip) return false;
  step.clip = next.clip;
  return true;
}

/// How often each value is read by what is wanted, or by the instructions that lead there.
std::vector<int> count_reads(const Program& program, const std::vector<Probe>& wanted) {
  std::vector<int> reads(program.instructions.size() + 1);
  for (const Probe& probe : wanted) ++reads[probe.value];
  for (std::size_t value = program.instructions.size(); value > 0; --value) {
    if (reads[value] == 0) continue;
    for (const int operand : program.instructions[value - 1].operands) ++reads[operand];
  }
  return reads;
}

}  // namespace

std::vector<Task> schedule(const Program& program, const std::vector<Probe>& wanted) {
  std::vector<int> reads = count_reads(program, wanted);
  std::vector<Task> tasks;
  std::map<int, std::size_t> maker;
  for (int value = 1; value < std::ssize(reads); ++value) {
    if (reads[value] == 0) continue;
    const Instruction& instruction = program.instructions[value - 1];
    const int operand = instruction.operands[0];
    const auto fuse = [](auto& step, const auto& next) { return absorb(step, next); };
    if (operand > 0 && reads[operand] == 1 &&
        std::visit(fuse, tasks[maker[operand]].instruction.step, instruction.step)) {
      maker[value] = maker[operand];
      tasks[maker[value]].value = value;
    } else {
      maker[value] = tasks.size();
      tasks.push_back({instruction, value, value, {}});
    }
  }
  for (Task& task : tasks) {
    for (const int operand : task.instruction.operands) {
      if (--reads[operand] == 0) task.expired.push_back(operand);
    }
  }
  return tasks;
}

}  // namespace bitspike::detail
