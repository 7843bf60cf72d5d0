#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "bitspike/engine/compile/plan.hpp"
#include "bitspike/engine/run/inputs.hpp"
#include "bitspike/engine/run/state.hpp"

namespace bitspike::detail {

/// Told how many samples are done. It is called on the thread that began the run, ten times a
/// second and at the end, and may throw.
using Progress = std::function<void(i64)>;

/// NaN reached a layer that turns its inputs into levels.
class NanInput : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// Where the first row of some inputs stands.
struct Start {
  i64 sample = 0;
  const State* state = nullptr;  ///< null for rest, as is any array that it lacks
  i64 state_row = 0;
  /// The steps of each row from this one on, if they differ. No tally counts what lies past them,
  /// values there are unspecified, and so is the state that is left.
  const i64* durations = nullptr;

  Start after(i64 rows) const {
    return {sample + rows, state, state_row + rows,
            durations != nullptr ? durations + rows : nullptr};
  }
  i64 step() const { return state != nullptr ? state->step() : 0; }
};

/// Consecutive samples of a run, or consecutive steps of one sample.
struct Block {
  i64 first_row, rows;
  i64 first_step, steps;  ///< counted within the run. Without state or cycles, there is one
  bool is_last = true;    ///< whether it reaches the last step
  std::vector<AnyTensor> values = {};                ///< one for each probe
  std::vector<DeviceArray> resident = {};            ///< in their place, for the last probes
  std::optional<DeviceArray> resident_tallies = {};  ///< likewise, as int32 by clip site
  std::vector<i64> tallies = {};                     ///< those of each clip site
  i64 chunks = 0;
  std::vector<char> silenced = {};  ///< for each row, whether a state hides a NaN
  std::vector<std::vector<DeviceArray>> states =
      {};  ///< for each state site, a piece for each chunk
};

/// Adds the block's pieces of state to those of the rows before it.
void append_state(const Program& program, const Block& block,
                  State::ByLayer<std::vector<DeviceArray>>& pieces);

/// How the values of the probes are handed over.
enum class Delivery {
  blocks,    ///< in blocks of bounded size
  whole,     ///< in one block
  resident,  ///< in one block, with the last probe's left on the device
  /// In one block, from the calling thread, and with nothing fetched: not even to look for NaN.
  queued,
};

/// Runs a program on a device. Several threads may use it at once.
class Executor {
 public:
  Executor(Program program, const Device& device) : program_(std::move(program)), device_(device) {}

  const Program& program() const { return program_; }
  const Device& device() const { return device_; }

  Plan plan(std::vector<Probe> probes, bool from_streams = false) const;

  /// Hands each block to `take`, in order, on the calling thread. An empty batch is one block.
  void run(const Plan& plan, const Inputs& inputs, const Start& start, Delivery delivery,
           const std::function<void(Block&)>& take, const Progress& progress = {}) const;

 private:
  const Kernel* kernel_for(const std::vector<int>& key, const Step& step) const;
  void run_block(const Plan& plan, const Inputs& inputs, const Start& start, Delivery delivery,
                 Block& block, std::atomic<i64>& done) const;

  Program program_;
  Device device_;
  mutable std::mutex mutex_;
  mutable std::map<std::vector<int>, std::unique_ptr<Kernel>> kernels_;
};

// Takes some rows of a block through all the tasks of a plan, on one queue.

/// What the chunks of one block share.
struct ChunkJob {
  const Program& program;
  const Plan& plan;
  const Device& device;
  const Inputs& inputs;  ///< of the whole run: on the device, or else on the host
  Block& block;
  /// Steps at a time. Only chunks of one row have a span of fewer than all the block's steps.
  i64 span = 1;
  /// For the probes that the block has no value for. A block of one span leaves them to that to
  /// make.
  std::vector<Buffer> resident = {};
  bool fetches = true;
  Buffer tallies = {};  ///< of all chunks, if they fetch nothing
};

struct Chunk {
  i64 index, first, rows;  ///< within the block
};

/// Fills in its part of the block. `start` is that of the chunk's first row.
void run_chunk(ChunkJob& job, const Chunk& chunk, const Start& start);

}  // namespace bitspike::detail
