#include "bitspike/cpu/backends.hpp"
#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps/streams/gate_weights.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr i64 max_kept_stream_bytes = 256 << 20;
/// The largest buffer that a thread reuses. A smaller part would not pay for staging the inputs.
constexpr i64 usual_part_bytes = 4 << 20;

std::unique_ptr<Kernel> prepare_part(const Backend& backend, const GateConv& step,
                                     const WeightMaker& maker, FilterPart filters) {
  GateConv part = filters.of(step);
  if (const Isa* isa = isa_of(backend)) return drive(*isa, part, {&maker, filters});
  part.weights = [&] { return maker.streams(filters); };
  return backend.prepare(part);
}

}  // namespace

std::unique_ptr<Kernel> prepare_in_parts(const Backend& backend, const GateConv& step,
                                         i64 part_bytes) {
  WeightMaker made(isa_of(backend), step);
  const i64 part_filters = filters_in_part(step.shape, stream_bytes(step), part_bytes);
  const FilterPart few{0, std::min(16, step.shape.group_filters())};
  Cost cost = prepare_part(backend, step, made, few)->cost();
  cost.sample_seconds *= static_cast<double>(ceil_div(step.shape.group_filters(), few.count));
  cost.weight_bytes = stream_bytes(step);
  cost.chunk_seconds =
      made.stream_seconds() * static_cast<double>(step.shape.filters * step.shape.fan_in()) +
      1e-10 * static_cast<double>(cost.weight_bytes);
  return as_kernel(cost, [=, &backend, maker = std::move(made)](Queue& queue, const Batch& batch) {
    // With few parts, each divides its own work.
    const bool many = step.shape.group_filters() >= 4 * part_filters * available_threads();
    return run_parts(queue, step.shape, batch.samples, step.result_bytes(), part_filters,
                     many ? max_threads : 1, [&](FilterPart filters) {
                       return prepare_part(backend, step, maker, filters)->run(queue, batch);
                     });
  });
}

std::unique_ptr<Kernel> prepare_generated(const Backend& backend, const GateConv& step) {
  static Budget budget;
  const Isa* isa = isa_of(backend);
  const i64 bytes = isa != nullptr ? kept_bytes(*isa, step) : stream_bytes(step);
  auto kept = budget.keep(bytes, max_kept_stream_bytes, [&] {
    return prepare_part(backend, step, {isa, step}, FilterPart::all(step.shape));
  });
  return kept ? std::move(kept) : prepare_in_parts(backend, step, usual_part_bytes);
}

}  // namespace bitspike::detail::cpu
