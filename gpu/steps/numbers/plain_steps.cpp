// The steps that are a single launch, or one for each operand.

#include <map>

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {
namespace {

template <class Launch>
std::unique_ptr<Kernel> plain(const Target& target, const Step& step, const char* function,
                              i64 reads, const Launch& launch) {
  return plain_kernel(target, step, target.context.function(function), reads, launch);
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Activation& step) {
  return plain(target, step, "activation", 1, [step](const Call& call) {
    call.launch({call.in, call.out, step.kind, step.first, step.second});
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Softmax& step) {
  return plain(target, step, "softmax", 3, [step](const Call& call) {
    call.queue.launch(call.function, call.batch.samples * step.outer * step.inner,
                      {call.in, call.out, static_cast<u32>(step.length),
                       static_cast<u32>(step.inner), flag(step.log)});
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Gather& step) {
  std::map<i32, std::vector<std::array<i32, 2>>> lists;
  for (i32 to = 0; to < step.table.size(); ++to) {
    const auto [operand, from] = step.origin(to);
    lists[operand].push_back({from, to});
  }
  std::map<i32, Buffer> moves;
  DeviceQueue queue(target.context);
  for (const auto& [operand, list] : lists) moves[operand] = queue.upload(list);
  return plain(target, step, "move_elements", 3, [moves, step](const Call& call) {
    for (const auto& [operand, list] : moves) {
      const bool fills = operand == Gather::filled;
      const i64 count = list.bytes / 8;
      call.queue.launch(
          call.function, call.batch.samples * count,
          {fills ? call.in : call.batch.operands[operand], call.out, list, static_cast<u32>(count),
           static_cast<u32>(fills ? 0 : step.elements(operand)),
           static_cast<u32>(step.table.size()), step.fill});
    }
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Pool& step) {
  return plain(target, step, "pool", step.window.taps(), [step](const Call& call) {
    call.launch({call.in, call.out, step.window, flag(step.number == Number::real), step.kind});
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Quantise& step) {
  return plain(target, step, "quantise", 1, [step](const Call& call) {
    const i64 size = call.out.bytes / 4;
    call.queue.launch(
        call.function, ceil_div(size, 4),
        {call.in, call.out, call.batch.tallies, as_uint(size), flag(step.scale.has_value()),
         step.scale.value_or(0), step.rounding, flag(step.by_magnitude), step.clip, step.offset});
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Rescale& step) {
  DeviceQueue queue(target.context);
  const Window pool = step.pool;
  const i32 relu = flag(step.relu);
  const i32 wide = flag(step.wide);
  if (const auto* to = std::get_if<RealScale>(&step.scale)) {
    const Buffer scale = queue.upload(to->scale);
    const Buffer bias = queue.upload(to->bias);
    return plain(target, step, "rescale_to_reals", pool.taps(), [=](const Call& call) {
      call.launch({call.in, call.out, pool, scale, bias, relu, wide});
    });
  }
  const auto& to = std::get<LevelScale>(step.scale);
  const Buffer multiplier = queue.upload(to.multiplier);
  const Buffer bias = queue.upload(to.bias);
  const Buffer shift = queue.upload(to.shift);
  const Clip clip = step.clip.value_or(no_clip);
  return plain(target, step, "rescale_to_levels", pool.taps(), [=](const Call& call) {
    call.launch(
        {call.in, call.out, call.batch.tallies, pool, multiplier, bias, shift, relu, clip, wide});
  });
}

}  // namespace bitspike::detail::gpu
