#include "bitspike/engine/executor.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/rules/floats.h"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

constexpr i64 block_bytes = i64{64} << 20;

i64 host_bytes(const Probe& probe) {
  const bool wide = probe.element != Element::real && probe.element != Element::level;
  return element_count(probe.shape) * (wide ? 8 : 4);
}

i64 block_rows(const std::vector<Probe>& probes, i64 steps) {
  i64 bytes = 1;
  for (const Probe& probe : probes) bytes += steps * host_bytes(probe);
  return std::max<i64>(block_bytes / bytes, 1);
}

void copy_to_host(const Probe& probe, const void* from, i64 samples, void* to) {
  const i64 count = samples * element_count(probe.shape);
  if (probe.element == Element::count) {
    std::copy_n(static_cast<const i32*>(from), count, static_cast<i64*>(to));
  } else if (probe.element == Element::real) {
    // A NaN of the input can get here through steps that only move bits.
    const auto* reals = static_cast<const float*>(from);
    std::transform(reals, reals + count, static_cast<float*>(to),
                   [](float x) { return canonical(x); });
  } else {
    std::memcpy(to, from, samples * host_bytes(probe));
  }
}

Cost total_cost(const Program& program, const Executor::Plan& plan) {
  std::map<int, i64> bytes{{0, 4 * program.input_elements}};
  i64 live = bytes[0];
  Cost total{.sample_bytes = live};
  for (std::size_t i = 0; i < plan.tasks.size(); ++i) {
    const Task& task = plan.tasks[i];
    const Cost cost = plan.kernels[i]->cost();
    live += bytes[task.value] = output_bytes(task.instruction.step);
    total.sample_bytes = std::max(total.sample_bytes, live + cost.sample_bytes);
    total.sample_seconds += cost.sample_seconds;
    total.weight_bytes += cost.weight_bytes;
    for (const int value : task.expired) live -= bytes[value];
  }
  return total;
}

i64 steps_of(const Program& program, const Tensor<float>& inputs) {
  return program.state_sites.empty() ? 1 : inputs.shape()[1];
}

/// How many steps of one sequence to take at a time, for bounded memory and a prompt Ctrl-C.
i64 span_of(const Cost& step, i64 steps) {
  constexpr i64 most_bytes = 256 << 20;
  constexpr double longest_seconds = 0.1;
  const auto prompt = static_cast<i64>(longest_seconds / std::max(step.sample_seconds, 1e-9));
  return std::clamp<i64>(std::min(most_bytes / step.sample_bytes, prompt), 1, steps);
}

/// Of so many steps of one sequence, with its state before and after.
Cost sequence_cost(const Program& program, Cost cost, i64 steps) {
  cost.sample_bytes *= steps;
  cost.sample_seconds *= static_cast<double>(steps);
  for (const StateSite& site : program.state_sites)
    cost.sample_bytes += 8 * element_count(site.shape);
  return cost;
}

[[noreturn]] void refuse_nan(const ClipSite& site, const Tensor<float>& inputs, i64 first_sample) {
  const float* nan = std::find_if(inputs.begin(), inputs.end(), [](float x) { return is_nan(x); });
  std::string origin = text("it arose in one of samples ", first_sample, " to ",
                            first_sample + inputs.shape()[0] - 1);
  if (nan != inputs.end()) {
    const Shape position = position_of(nan - inputs.begin(), inputs.shape());
    origin = text("sample ", first_sample + position[0], " has one at ",
                  shape_text(without_leading_axis(position)));
  }
  fail<NanInput>("layer '", site.layer, "': no level stands for NaN, and ", origin);
}

}  // namespace

AnyTensor empty_tensor(const Probe& probe) {
  const Shape shape = with_leading_axis(0, probe.shape);
  if (probe.element == Element::real) return Tensor<float>(shape, {});
  if (probe.element == Element::level) return Tensor<i32>(shape, {});
  if (probe.element == Element::word) return Tensor<u64>(shape, {});
  return Tensor<i64>(shape, {});
}

Shape batch_shape(const Program& program, const Probe& probe, const Shape& inputs) {
  Shape shape(inputs.begin(), inputs.begin() + program.batch_axes());
  shape.insert(shape.end(), probe.shape.begin(), probe.shape.end());
  return shape;
}

std::vector<std::string> batch_axes(const Program& program, const Probe& probe) {
  std::vector<std::string> axes{"sample", "step"};
  axes.resize(program.batch_axes());
  axes.insert(axes.end(), probe.axes.begin(), probe.axes.end());
  return axes;
}

Executor::Plan Executor::plan(std::vector<Probe> probes) const {
  const StandardFloatMode mode;
  Plan plan{std::move(probes), {}, {}, {}};
  plan.tasks = schedule(program_, plan.probes);
  const std::lock_guard lock(mutex_);
  for (const Task& task : plan.tasks) {
    auto& kernel = kernels_[{task.first_value, task.value}];
    if (!kernel) kernel = device_.backend().prepare(task.instruction.step);
    plan.kernels.push_back(kernel.get());
  }
  plan.cost = total_cost(program_, plan);
  return plan;
}

void Executor::run(const Plan& plan, const Tensor<float>& inputs, const Start& start,
                   const std::function<void(const Block&)>& take, const Progress& progress) const {
  const i64 samples = inputs.shape()[0];
  const i64 rows = block_rows(plan.probes, steps_of(program_, inputs));
  std::atomic<i64> done = 0;
  const Heartbeat heartbeat([&] {
    if (progress) progress(done);
  });
  for (i64 first = 0; first == 0 || first < samples; first += rows) {
    take(run_block(plan, inputs.rows(first, std::min(rows, samples - first)), first,
                   start.after(first), done));
    Heartbeat::checkpoint();
  }
  if (progress) progress(samples);
}

Executor::Block Executor::run_block(const Plan& plan, const Tensor<float>& inputs, i64 first_row,
                                    const Start& start, std::atomic<i64>& done) const {
  const i64 samples = inputs.shape()[0];
  const i64 steps = steps_of(program_, inputs);
  Block block{
      first_row, inputs, {}, std::vector<i64>(ClipSite::tallies * program_.clip_sites.size()), {}};
  for (const Probe& probe : plan.probes) {
    const auto unfilled = [&]<class T>(const Tensor<T>&) -> AnyTensor {
      return Tensor<T>::sharing(batch_shape(program_, probe, inputs.shape()),
                                cpu::allocate(samples * steps * host_bytes(probe)).handle);
    };
    block.values.push_back(std::visit(unfilled, empty_tensor(probe)));
  }
  if (samples * steps == 0) return block;

  const i64 span = span_of(plan.cost, steps);
  Chunking chunking = device_.backend().chunking(samples, sequence_cost(program_, plan.cost, span));
  if (span < steps) chunking.samples = 1;
  const i64 chunks = ceil_div(samples, chunking.samples);
  block.states.assign(program_.state_sites.size(), {});
  for (auto& pieces : block.states) pieces.assign(chunks, Tensor<float>());

  const auto task = [&](i64 index) {
    const i64 first = index * chunking.samples;
    const Chunk chunk{index, first, std::min(chunking.samples, samples - first), span};
    run_chunk(plan, block, chunk, start.after(first));
    done += chunk.rows;
  };
  parallel_for(chunks, task, chunking.lanes);
  return block;
}

void Executor::run_chunk(const Plan& plan, Block& block, const Chunk& chunk,
                         const Start& start) const {
  // Before the queue, so that they outlive its work even after an error.
  std::vector<DeviceArray> given_states;
  const auto queue = device_.backend().queue();
  std::map<int, Buffer> states;
  for (const StateSite& site : program_.state_sites) {
    if (const i64 bytes = 4 * chunk.rows * element_count(site.shape); start.state == nullptr) {
      states[site.value] = bytes > 0 ? queue->zeros(bytes) : Buffer{};
    } else {
      given_states.push_back(
          start.state->rows(site.layer, site.name, start.state_row, chunk.rows).to(device_));
      states[site.value] = given_states.back().buffer();
    }
  }

  const i64 steps = steps_of(program_, block.inputs);
  for (i64 step = 0; step < steps; step += chunk.span) {
    Heartbeat::checkpoint();
    const i64 count = std::min(chunk.span, steps - step);
    run_span(plan, block, chunk.first * steps + step, *queue,
             {{}, chunk.rows * count, start.sample, {}, count, start.step() + step}, states);
  }

  for (std::size_t i = 0; i < block.states.size(); ++i) {
    const StateSite& site = program_.state_sites[i];
    block.states[i][chunk.index] = {with_leading_axis(chunk.rows, site.shape), "float32", device_,
                                    states[site.value]};
  }
}

void Executor::run_span(const Plan& plan, Block& block, i64 first, Queue& queue, Batch batch,
                        std::map<int, Buffer>& states) const {
  if (!block.tallies.empty()) batch.tallies = queue.zeros(4 * std::ssize(block.tallies));
  std::vector<Buffer> values(program_.instructions.size() + 1);
  values[0] =
      queue.upload(Tensor<float>::view({batch.samples, program_.input_elements},
                                       block.inputs.data() + first * program_.input_elements));
  for (std::size_t i = 0; i < plan.tasks.size(); ++i) {
    const Task& task = plan.tasks[i];
    batch.operands.clear();
    for (const int operand : task.instruction.operands) batch.operands.push_back(values[operand]);
    batch.state = states.contains(task.value) ? &states[task.value] : nullptr;
    values[task.value] = plan.kernels[i]->run(queue, batch);
    for (const int value : task.expired) values[value] = {};
  }

  for (std::size_t i = 0; i < plan.probes.size(); ++i) {
    const Probe& probe = plan.probes[i];
    const auto place = [&](const auto& all) -> const void* {
      return all.data() + first * element_count(probe.shape);
    };
    copy_to_host(probe, queue.download(values[probe.value]).get(), batch.samples,
                 const_cast<void*>(std::visit(place, block.values[i])));
  }

  if (block.tallies.empty()) return;
  const auto tallies =
      Tensor<u32>::sharing({std::ssize(block.tallies)}, queue.download(batch.tallies));
  for (i64 i = 0; i < tallies.size(); ++i) {
    if (tallies[i] == 0) continue;
    if (i % ClipSite::tallies == ClipSite::nan) {
      refuse_nan(program_.clip_sites[i / ClipSite::tallies],
                 block.inputs.rows(first / steps_of(program_, block.inputs), batch.sequences()),
                 batch.first_sample);
    }
    std::atomic_ref(block.tallies[i]) += tallies[i];
  }
}

}  // namespace bitspike::detail
