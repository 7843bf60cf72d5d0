#include "bitspike/gpu/driver/context.hpp"

#include "bitspike/core/threads.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 max_kept_pinned_bytes = 256 << 20;
constexpr i64 max_lent_pinned_bytes = 256 << 20;
constexpr std::size_t max_idle_lanes = 6;

}  // namespace

PinnedBlock::PinnedBlock(Owned<cl_mem> memory, i64 bytes, cl_command_queue mapper)
    : memory_(std::move(memory)), mapper_(mapper) {
  cl_int status = CL_SUCCESS;
  data_ = cl().EnqueueMapBuffer(mapper, memory_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                bytes, 0, nullptr, nullptr, &status);
  check(status, "pin host memory");
}

// NOLINTNEXTLINE(bugprone-exception-escape): `cl` throws only after a fork, when it is not called
PinnedBlock::~PinnedBlock() {
  cl().EnqueueUnmapMemObject(mapper_, memory_.get(), data_, 0, nullptr, nullptr);
  cl().Finish(mapper_);
}

Context::Context(const Hardware& hardware)
    : hardware_(hardware),
      common_{embedded_source({"quantise.cl", "pool.cl", "activations.cl", "gather.cl",
                               "encoder.cl", "count_conv.cl", "table_conv.cl", "float_probe.cl"}),
              "-DUNIT=int"},
      handle_(create("open the device", cl().CreateContext, nullptr, 1, &hardware.id, nullptr,
                     nullptr)),
      mapper_(new_commands()),
      pinned_(std::make_shared<BlockPool<PinnedBlock>>(max_kept_pinned_bytes)) {}

i64 Context::lane_bytes() const {
  // A device that is no GPU takes its memory from the host.
  const i64 ceiling = hardware_.is_gpu ? i64{2} << 30 : 32 << 20;
  return std::min({hardware_.memory_bytes / 32, hardware_.max_buffer_bytes, ceiling});
}

const Function& Context::function(const Recipe& recipe, const std::string& name) {
  require_unforked();
  Heartbeat::checkpoint();
  const std::lock_guard lock(programs_mutex_);
  Program& program = programs_[recipe];
  if (!program.handle) {
    // PoCL has a cache of its own, and compiles every kernel once more if asked for a binary.
    const ProgramCache cache = hardware_.is_gpu ? ProgramCache::of_user() : ProgramCache({});
    program.handle = build_program(handle_.get(), hardware_, recipe, cache);
  }
  Function& found = program.functions[name];
  if (!found.handle) {
    found.handle = create("find a kernel", cl().CreateKernel, program.handle.get(), name.c_str());
  }
  return found;
}

Owned<cl_command_queue> Context::new_commands() const {
  return create("make a queue", cl().CreateCommandQueue, handle_.get(), hardware_.id, 0);
}

Lane Context::take_lane() {
  require_unforked();
  const std::lock_guard lock(lanes_mutex_);
  if (idle_lanes_.empty()) {
    return {new_commands(), std::make_shared<BlockPool<Owned<cl_mem>>>(2 * lane_bytes())};
  }
  Lane lane = std::move(idle_lanes_.back());
  idle_lanes_.pop_back();
  return lane;
}

void Context::keep_lane(Lane lane) {
  const std::lock_guard lock(lanes_mutex_);
  if (idle_lanes_.size() < max_idle_lanes) idle_lanes_.push_back(std::move(lane));
}

Owned<cl_mem> Context::allocate(i64 bytes, cl_mem_flags flags) const {
  return create("allocate memory", cl().CreateBuffer, handle_.get(), flags,
                std::min(bytes, hardware_.max_buffer_bytes), nullptr);
}

std::shared_ptr<PinnedBlock> Context::pinned(i64 bytes) {
  return pinned_->take(bytes, [&](i64 size) {
    return std::make_unique<PinnedBlock>(allocate(size, CL_MEM_ALLOC_HOST_PTR), size,
                                         mapper_.get());
  });
}

std::shared_ptr<void> Context::lend_pinned(i64 bytes) {
  if (lent_bytes_ + bytes > max_lent_pinned_bytes) return {};
  const std::shared_ptr<PinnedBlock> block = pinned(bytes);
  lent_bytes_ += bytes;
  return {block->data(), [this, block, bytes](void*) { lent_bytes_ -= bytes; }};
}

}  // namespace bitspike::detail::gpu
