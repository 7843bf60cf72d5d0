#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/gpu/driver/block_pool.hpp"
#include "bitspike/gpu/driver/program.hpp"

namespace bitspike::detail::gpu {

/// A kernel function of a built program. OpenCL keeps its arguments in the handle, so a launch
/// holds the mutex.
struct Function {
  Owned<cl_kernel> handle;
  mutable std::mutex mutex;
};

/// Host memory that the device reaches directly.
class PinnedBlock {
 public:
  PinnedBlock(Owned<cl_mem> memory, i64 bytes, cl_command_queue mapper);
  ~PinnedBlock();
  void* data() const { return data_; }

 private:
  Owned<cl_mem> memory_;
  cl_command_queue mapper_;
  void* data_;
};

/// A command queue with its own device memory. Commands run in order, so a block can be reused as
/// soon as it is dropped.
struct Lane {
  Owned<cl_command_queue> commands;
  std::shared_ptr<BlockPool<Owned<cl_mem>>> memory;
};

/// All that the tiers and queues of one device share. Safe to use from several threads.
class Context {
 public:
  explicit Context(const Hardware& hardware);

  const Hardware& hardware() const { return hardware_; }
  /// What one lane may work with at a time.
  i64 lane_bytes() const;
  /// For the weights' streams.
  Budget& budget() { return budget_; }

  /// Builds the program on first use.
  const Function& function(const Recipe& recipe, const std::string& name);
  /// A function of the program that the small steps share.
  const Function& function(const std::string& name) { return function(common_, name); }

  Lane take_lane();
  void keep_lane(Lane lane);

  Owned<cl_mem> allocate(i64 bytes, cl_mem_flags flags) const;
  std::shared_ptr<PinnedBlock> pinned(i64 bytes);
  /// Pinned memory for a caller to keep, or null if too much of it is out.
  std::shared_ptr<void> lend_pinned(i64 bytes);

 private:
  struct Program {
    Owned<cl_program> handle;
    std::map<std::string, Function> functions;
  };

  Owned<cl_command_queue> new_commands() const;

  const Hardware hardware_;
  const Recipe common_;
  Owned<cl_context> handle_;
  Owned<cl_command_queue> mapper_;
  std::shared_ptr<BlockPool<PinnedBlock>> pinned_;
  std::atomic<i64> lent_bytes_ = 0;
  Budget budget_;
  std::mutex programs_mutex_, lanes_mutex_;
  std::map<Recipe, Program> programs_;
  std::vector<Lane> idle_lanes_;
};

}  // namespace bitspike::detail::gpu
