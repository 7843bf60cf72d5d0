// A ring of stages in local memory, each with a barrier for being filled and one for being emptied.

#include "bitspike/gpu/parts/tensor_cores.cl"

static inline void init_barrier(local ulong* at, uint arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;"
               :
               : "r"(shared_address(at)), "r"(arrivals)
               : "memory");
}

static inline void arrive(local ulong* at) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(shared_address(at)) : "memory");
}

static inline void arrive_when_copied(local ulong* at) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];"
               :
               : "r"(shared_address(at))
               : "memory");
}

// Waits until the barrier has opened for the given turn of the ring.
static inline void await_turn(local ulong* at, uint turn) {
  asm volatile(
      "{ .reg .pred open;\n"
      "again: mbarrier.try_wait.parity.shared.b64 open, [%0], %1;\n"
      "@!open bra again; }"
      :
      : "r"(shared_address(at)), "r"(turn % 2)
      : "memory");
}

// The whole work-group calls it.
static inline void open_ring(local ulong* filled, uint fillers, local ulong* emptied, uint emptiers,
                             uint stages) {
  const uint thread = get_local_id(0);
  if (thread < stages) {
    init_barrier(filled + thread, fillers);
    init_barrier(emptied + thread, emptiers);
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Through a shuffle, so that the assembler knows that no warp diverges.
static inline uint uniform_warp(void) {
  uint warp;
  asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;"
               : "=r"(warp)
               : "r"((uint)get_local_id(0) / 32));
  return warp;
}
