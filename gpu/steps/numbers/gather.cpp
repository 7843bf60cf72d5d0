#include <map>

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Gather& step) {
  std::map<i32, std::vector<std::array<i32, 2>>> lists;
  for (i32 to = 0; to < step.table.size(); ++to) {
    const auto [operand, from] = step.origin(to);
    lists[operand].push_back({from, to});
  }
  std::map<i32, Buffer> moves;
  DeviceQueue queue(target.context);
  for (const auto& [operand, list] : lists) moves[operand] = queue.upload(list);
  return plain_kernel(
      target, step, target.context.function("move_elements"), 3, [moves, step](const Call& call) {
        for (const auto& [operand, list] : moves) {
          const bool fills = operand == Gather::filled;
          const i64 count = list.bytes / 8;
          call.launch(
              call.batch.samples * count,
              {fills ? call.in : call.batch.operands[operand], call.out, list,
               static_cast<u32>(count), static_cast<u32>(fills ? 0 : step.elements(operand)),
               static_cast<u32>(step.table.size()), step.fill});
        }
      });
}

}  // namespace bitspike::detail::gpu
