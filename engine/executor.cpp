#include "bitspike/engine/executor.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "bitspike/core/cpu/host_backend.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/rules/floats.h"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

constexpr i64 block_bytes = i64{64} << 20;

i64 host_bytes(const Probe& probe) {
  const bool wide = probe.element == Element::count || probe.element == Element::word;
  return element_count(probe.shape) * (wide ? 8 : 4);
}

i64 block_rows(const std::vector<Probe>& probes) {
  i64 bytes = 1;
  for (const Probe& probe : probes) bytes += host_bytes(probe);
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

[[noreturn]] void refuse_nan(const ClipSite& site, const Tensor<float>& inputs, i64 first_sample) {
  const float* nan = std::find_if(inputs.begin(), inputs.end(), [](float x) { return is_nan(x); });
  std::string origin = text("it arose in one of samples ", first_sample, " to ",
                            first_sample + inputs.shape()[0] - 1);
  if (nan != inputs.end()) {
    const Shape position = position_of(nan - inputs.begin(), inputs.shape());
    origin = text("sample ", first_sample + position[0], " has one at ",
                  shape_text(without_leading_axis(position)));
  }
  fail<NanInput>("layer '", site.layer, "': no stream stands for NaN, and ", origin);
}

}  // namespace

AnyTensor empty_tensor(const Probe& probe) {
  const Shape shape = with_leading_axis(0, probe.shape);
  if (probe.element == Element::real) return Tensor<float>(shape, {});
  if (probe.element == Element::level) return Tensor<i32>(shape, {});
  if (probe.element == Element::count) return Tensor<i64>(shape, {});
  return Tensor<u64>(shape, {});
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

void Executor::run(const Plan& plan, const Tensor<float>& inputs, i64 first_sample,
                   const std::function<void(const Block&)>& take, const Progress& progress) const {
  const i64 samples = inputs.shape()[0];
  const i64 rows = block_rows(plan.probes);
  for (i64 first = 0; first == 0 || first < samples; first += rows) {
    take(run_block(plan, inputs.rows(first, std::min(rows, samples - first)), first,
                   first_sample + first, progress));
  }
  if (progress) progress(samples);
}

Executor::Block Executor::run_block(const Plan& plan, const Tensor<float>& inputs, i64 first_row,
                                    i64 first_sample, const Progress& progress) const {
  const i64 samples = inputs.shape()[0];
  const auto sites = std::ssize(program_.clip_sites);
  Block block{first_row, inputs, {}, std::vector<i64>(sites)};
  std::vector<char*> destinations;
  for (const Probe& probe : plan.probes) {
    const Buffer storage = cpu::allocate(samples * host_bytes(probe));
    destinations.push_back(cpu::elements<char>(storage));
    const auto filled = [&]<class T>(const Tensor<T>&) -> AnyTensor {
      return Tensor<T>::sharing(with_leading_axis(samples, probe.shape), storage.handle);
    };
    block.values.push_back(std::visit(filled, empty_tensor(probe)));
  }
  if (samples == 0) return block;

  const Backend& backend = device_.backend();
  const Chunking chunking = backend.chunking(samples, plan.cost);
  const auto caller = std::this_thread::get_id();
  std::atomic<i64> done = first_row;
  const auto run_chunk = [&](i64 chunk) {
    const i64 first = chunk * chunking.samples;
    const Tensor<float> rows = inputs.rows(first, std::min(chunking.samples, samples - first));
    const auto queue = backend.queue();
    Batch batch{{}, rows.shape()[0], first_sample + first};
    if (sites > 0) batch.tallies = queue->zeros(8 * sites);

    std::vector<Buffer> values(program_.instructions.size() + 1);
    values[0] = queue->upload(rows);
    for (std::size_t i = 0; i < plan.tasks.size(); ++i) {
      const Task& task = plan.tasks[i];
      batch.operands.clear();
      for (const int operand : task.instruction.operands) batch.operands.push_back(values[operand]);
      values[task.value] = plan.kernels[i]->run(*queue, batch);
      for (const int value : task.expired) values[value] = {};
    }

    for (std::size_t i = 0; i < plan.probes.size(); ++i) {
      const Probe& probe = plan.probes[i];
      copy_to_host(probe, queue->download(values[probe.value]).get(), batch.samples,
                   destinations[i] + first * host_bytes(probe));
    }
    const auto tallies =
        Tensor<u32>::sharing({sites, 2}, sites > 0 ? queue->download(batch.tallies) : nullptr);
    for (i64 site = 0; site < sites; ++site) {
      if (tallies[2 * site + 1] > 0)
        refuse_nan(program_.clip_sites[site], rows, batch.first_sample);
      if (tallies[2 * site] > 0) std::atomic_ref(block.clipped[site]) += tallies[2 * site];
    }
    done += batch.samples;
    if (progress && std::this_thread::get_id() == caller) progress(done);
  };
  parallel_for(ceil_div(samples, chunking.samples), run_chunk, chunking.lanes);
  return block;
}

}  // namespace bitspike::detail
