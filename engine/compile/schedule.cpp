#include "bitspike/engine/compile/schedule.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "bitspike/engine/compile/fusion.hpp"
#include "bitspike/engine/compile/rails.hpp"
#include "bitspike/engine/compile/row_dependence.hpp"

namespace bitspike::detail {
namespace {

/// What a task reads as a value. A carried one reads only state.
std::span<const int> operands_of(const Task& task) {
  return task.instruction.carried_slot ? std::span<const int>() : task.instruction.operands;
}

/// Task i makes value i. The first has operands only if the input is streams.
std::vector<Task> all_tasks(const Program& program, bool from_streams) {
  std::vector<Task> tasks{{{SpikeTrains{program.input_elements}, {}}, {0}, 0}};
  if (from_streams) tasks[0].instruction.operands = {packed_input(program)};
  for (const Instruction& instruction : program.instructions) {
    const int value = static_cast<int>(tasks.size());
    tasks.push_back({instruction, {value}, value, instruction.state == value});
  }
  return tasks;
}

/// How often each value is read by what is wanted, or by the tasks that lead there or advance a
/// state, or only count. Each of the latter counts as a reader of its own value.
std::vector<int> count_reads(const std::vector<Task>& tasks, const std::vector<Probe>& wanted) {
  std::vector<int> reads(tasks.size() + 1);
  for (const Probe& probe : wanted) ++reads[probe.value];
  for (std::size_t value = tasks.size(); value-- > 0;) {
    if (tasks[value].advances_state || tasks[value].instruction.only_counts) ++reads[value];
    if (reads[value] == 0) continue;
    for (const int operand : operands_of(tasks[value])) ++reads[operand];
  }
  return reads;
}

std::vector<Task> fused_tasks(std::vector<Task> all, const std::vector<int>& reads) {
  std::vector<Task> tasks;
  std::map<int, std::size_t> maker;
  for (Task& task : all) {
    if (reads[task.value] == 0 || task.instruction.operands.empty()) continue;
    const auto before =
        task.instruction.carried_slot ? maker.end() : maker.find(operands_of(task)[0]);
    Task* first = before == maker.end() ? nullptr : &tasks[before->second];
    const auto own_reads = [](const Task& of) {
      return of.advances_state && of.value == of.instruction.state ? 1 : 0;
    };
    const bool alone = first != nullptr && reads[first->value] - own_reads(*first) == 1;
    if (!alone || !absorb(first->instruction.step, task.instruction.step)) {
      maker[task.value] = tasks.size();
      tasks.push_back(std::move(task));
      continue;
    }
    maker[task.value] = before->second;
    first->value = task.value;
    first->fused.insert(first->fused.end(), task.fused.begin(), task.fused.end());
    first->instruction.state = std::max(first->instruction.state, task.instruction.state);
    first->advances_state = first->advances_state || task.advances_state;
  }
  return tasks;
}

/// Appends the nodes that `start` leads to and that are not yet `seen`, each after all that it
/// leads to.
void append_postorder(const std::vector<std::vector<int>>& next, int start, std::vector<bool>& seen,
                      std::vector<int>& order) {
  if (seen[start]) return;
  seen[start] = true;
  for (std::vector<std::pair<int, std::size_t>> path{{start, 0}}; !path.empty();) {
    auto& [node, followed] = path.back();
    if (followed == next[node].size()) {
      order.push_back(node);
      path.pop_back();
    } else if (const int other = next[node][followed++]; !seen[other]) {
      seen[other] = true;
      path.emplace_back(other, 0);
    }
  }
}

/// Brings together the tasks that depend on each other, by Kosaraju's algorithm.
std::vector<Task> with_loops_together(const std::vector<Task>& tasks) {
  const int count = static_cast<int>(tasks.size());
  std::map<int, int> maker;
  for (int at = 0; at < count; ++at) {
    maker[tasks[at].value] = at;
    if (tasks[at].advances_state) maker[tasks[at].instruction.state] = at;
  }
  std::vector<std::vector<int>> sources(count);
  std::vector<std::vector<int>> readers(count);
  for (int at = 0; at < count; ++at) {
    for (const int operand : tasks[at].instruction.operands) {
      if (!maker.contains(operand)) continue;
      sources[at].push_back(maker[operand]);
      readers[maker[operand]].push_back(at);
    }
  }
  std::vector<int> finished;
  std::vector<bool> seen(count);
  for (int at = count; at-- > 0;) append_postorder(readers, at, seen, finished);

  std::vector<Task> ordered;
  seen.assign(count, false);
  for (int at = count; at-- > 0;) {
    std::vector<int> members;
    append_postorder(sources, finished[at], seen, members);
    std::ranges::sort(members);
    for (const int member : members) {
      ordered.push_back(tasks[member]);
      ordered.back().loop = members.size() > 1 ? at + 1 : 0;
    }
  }
  return ordered;
}

void mark_steady(std::vector<Task>& tasks) {
  std::set<int> steady{0};
  for (Task& task : tasks) {
    const Instruction& instruction = task.instruction;
    task.is_steady = instruction.state == 0 && ignores_time(instruction.step) &&
                     std::ranges::all_of(instruction.operands,
                                         [&](int value) { return steady.contains(value); });
    if (task.is_steady) steady.insert(task.value);
  }
}

void mark_lifetimes(std::vector<Task>& tasks, const std::vector<Probe>& wanted) {
  std::map<int, int> last_loop;  // for each value read from here on: by which loop, or 0
  for (const Probe& probe : wanted) last_loop[probe.value] = 0;
  for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
    const auto read = last_loop.find(task->value);
    task->leaves_loop = read != last_loop.end() && read->second != task->loop;
    for (const int operand : operands_of(*task)) {
      if (last_loop.emplace(operand, task->loop).second) task->expired.push_back(operand);
    }
  }
}

}  // namespace

std::vector<Task> schedule(const Program& program, const std::vector<Probe>& wanted,
                           bool from_streams) {
  std::vector<Task> tasks = all_tasks(program, from_streams);
  if (program.cycles > 0) {
    keep_on_rails(tasks, count_reads(tasks, wanted));
  } else {
    absorb_feedback(tasks, count_reads(tasks, wanted));
  }
  const std::vector<int> reads = count_reads(tasks, wanted);
  tasks = fused_tasks(std::move(tasks), reads);
  const auto carried = [](const Task& task) { return task.instruction.carried_slot.has_value(); };
  if (std::ranges::any_of(tasks, carried)) tasks = with_loops_together(tasks);
  mark_lifetimes(tasks, wanted);
  if (program.has_steps && !from_streams) mark_steady(tasks);
  return tasks;
}

}  // namespace bitspike::detail
