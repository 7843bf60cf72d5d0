// Copies of whole tiles by Hopper's copy engine. OpenCL has no call that makes the 128-byte map
// which describes a matrix to it, so a warp writes one.

#include "bitspike/gpu/parts/arguments.h"
#include "bitspike/gpu/parts/tensor_cores.cl"

// `constraint` is that of `value`, which `operands` calls %1.
#define SET_FIELD(field, operands, constraint, value)                            \
  asm volatile("tensormap.replace.tile." field ".shared::cta.b1024" operands ";" \
               :                                                                 \
               : "r"(shared_address(draft)), constraint(value)                   \
               : "memory")

// For `lines` rows of `quads` each, read in swizzled boxes of `box_lines` by 8 quads, with zeros
// past either end. A whole warp calls it, and `draft` is its working space.
static inline void make_map(global uint4* map, local uint4* draft, global const uint4* matrix,
                            uint lines, uint quads, uint box_lines) {
  if (get_local_id(0) % 32 == 0) {
    for (int i = 0; i < map_quads; ++i) draft[i] = 0;
    SET_FIELD("global_address", ".b64 [%0], %1", "l", matrix);
    SET_FIELD("rank", ".b32 [%0], %1", "r", 1);  // less one
    SET_FIELD("box_dim", ".b32 [%0], 0, %1", "r", 16);
    SET_FIELD("box_dim", ".b32 [%0], 1, %1", "r", box_lines);
    SET_FIELD("global_dim", ".b32 [%0], 0, %1", "r", 2 * quads);
    SET_FIELD("global_dim", ".b32 [%0], 1, %1", "r", lines);
    SET_FIELD("global_stride", ".b64 [%0], 0, %1", "l", (ulong)quads * 16);
    SET_FIELD("element_stride", ".b32 [%0], 0, %1", "r", 1);
    SET_FIELD("element_stride", ".b32 [%0], 1, %1", "r", 1);
    SET_FIELD("elemtype", ".b32 [%0], %1", "n", 4);      // 64-bit words
    SET_FIELD("swizzle_mode", ".b32 [%0], %1", "n", 3);  // 128 bytes
  }
  asm volatile(
      "bar.warp.sync -1;\n"
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
      " [%0], [%1], 128;\n"
      "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;\n"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;\n"
      "bar.warp.sync -1;"
      :
      : "l"(map), "r"(shared_address(draft))
      : "memory");
}

// Arrives at the barrier, which then also waits for so many bytes from `copy_box`.
static inline void expect_bytes(local ulong* filled, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
               :
               : "r"(shared_address(filled)), "r"(bytes)
               : "memory");
}

// A multiple of 16 bytes that lie together, which need no map. It arrives for them too.
static inline void copy_bytes(local void* to, global const void* from, uint bytes,
                              local ulong* filled) {
  expect_bytes(filled, bytes);
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(filled))
      : "memory");
}

static inline void copy_box(local uint4* to, global const uint4* map, uint line, uint quad,
                            local ulong* filled) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];"
      :
      : "r"(shared_address(to)), "l"(map), "r"(2 * quad), "r"(line), "r"(shared_address(filled))
      : "memory");
}
