#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/gpu/driver/block_pool.hpp"
#include "bitspike/gpu/driver/loading.hpp"
#include "bitspike/gpu/driver/program.hpp"

namespace bitspike::detail::gpu {

/// A stream with its own device memory. Commands run in order, so a block can be reused as soon as
/// it is dropped.
struct Lane {
  std::shared_ptr<Stream> stream;
  std::shared_ptr<BlockPool> memory;
  std::optional<std::uintptr_t> borrowed = {};  ///< the caller's stream, if it is that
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
  /// As `Backend::in_order_with`.
  std::shared_ptr<void> in_order_with(std::uintptr_t stream);

  Memory allocate(const Lane& lane, i64 bytes);
  Memory pinned(i64 bytes);
  /// Pinned memory for a caller to keep, or null if too much of it is out.
  Memory lend_pinned(i64 bytes);

 private:
  struct Built {
    std::unique_ptr<Program> program;
    std::map<std::string, std::unique_ptr<Function>> functions;
  };

  Lane borrowed_lane(std::uintptr_t stream);
  void free_kept_memory(const Lane& own);

  const Hardware hardware_;
  const Recipe common_;
  const std::unique_ptr<Driver> driver_;
  std::shared_ptr<BlockPool> pinned_;
  std::atomic<i64> lent_bytes_ = 0;
  Budget budget_;
  std::mutex programs_mutex_, lanes_mutex_;
  std::map<Recipe, Built> programs_;
  std::vector<Lane> idle_lanes_;
  std::list<Lane> borrowed_lanes_;  ///< the latest first
};

}  // namespace bitspike::detail::gpu
