#include "bitspike/core/rules/delta.h"
#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/numbers/arguments.h"

namespace bitspike::detail::gpu {
namespace {

constexpr int delta_threads = 256;
constexpr int delta_group_rows = delta_threads / (BS_DELTA_CHAINS / 4);
constexpr i64 max_delta_groups = 1 << 20;
constexpr i64 max_whole_blocks = 16;

/// Rows of a few whole blocks have a program for their length. All others share one.
Recipe delta_recipe(i64 keys) {
  static const std::string source = embedded_source({"gated_delta.cl"});
  const i64 blocks = keys / BS_DELTA_CHAINS;
  const bool whole = keys % BS_DELTA_CHAINS == 0 && blocks <= max_whole_blocks;
  return {source, text("-DUNIT=float -DTHREADS=", delta_threads, " -DWHOLE=", whole ? 1 : 0,
                       " -DBLOCKS=", whole ? blocks : 4)};
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const GatedDelta& step) {
  const Function& function = target.context.function(delta_recipe(step.keys), "gated_delta");
  return kernel_of(
      streaming_cost(target, 8 * step.heads * step.values * round_up(step.keys, BS_DELTA_CHAINS)),
      [&function, step](DeviceQueue& queue, const Batch& batch) {
        const i64 rows = batch.sequences() * step.heads * step.values;
        const Buffer next = queue.allocate(4 * rows * step.keys);
        Buffer out = queue.allocate(4 * rows * batch.steps);
        const std::vector<Buffer>& in = batch.operands;
        queue.launch_groups(function, std::min(ceil_div(rows, delta_group_rows), max_delta_groups),
                            delta_threads,
                            {in[0], in[1], in[2], in[3], in[4], *batch.state, next, out,
                             Delta{as_uint(rows), as_uint(batch.steps), as_uint(step.heads),
                                   as_uint(step.keys), as_uint(step.values), step.scale}});
        *batch.state = next;
        return out;
      });
}

}  // namespace bitspike::detail::gpu
