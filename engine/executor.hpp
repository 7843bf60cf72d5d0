#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "bitspike/engine/schedule.hpp"
#include "bitspike/engine/state.hpp"

namespace bitspike::detail {

/// Told how many samples are done. It is called on the thread that began the run, ten times a
/// second and at the end, and may throw.
using Progress = std::function<void(i64)>;

/// NaN reached a layer that turns its inputs into levels.
class NanInput : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// An empty tensor with the element type that the probe has on the host.
AnyTensor empty_tensor(const Probe& probe);

/// The probe's shape for a whole batch of that shape.
Shape batch_shape(const Program& program, const Probe& probe, const Shape& inputs);
std::vector<std::string> batch_axes(const Program& program, const Probe& probe);

/// Where the first row of some inputs stands.
struct Start {
  i64 sample = 0;
  const State* state = nullptr;  ///< null for rest
  i64 state_row = 0;

  Start after(i64 rows) const { return {sample + rows, state, state_row + rows}; }
  i64 step() const { return state != nullptr ? state->step() : 0; }
};

/// Runs a program on a device. Several threads may use it at once.
class Executor {
 public:
  /// The tasks for some probes, with their kernels ready.
  struct Plan {
    std::vector<Probe> probes;
    std::vector<Task> tasks;
    std::vector<const Kernel*> kernels;
    Cost cost;
  };

  /// Consecutive samples of a run.
  struct Block {
    i64 first_row;
    Tensor<float> inputs;
    std::vector<AnyTensor> values;                 ///< one for each probe
    std::vector<i64> tallies;                      ///< those of each clip site
    std::vector<std::vector<DeviceArray>> states;  ///< for each state site, a piece for each chunk
  };

  Executor(Program program, const Device& device) : program_(std::move(program)), device_(device) {}

  const Program& program() const { return program_; }
  const Device& device() const { return device_; }

  Plan plan(std::vector<Probe> probes) const;

  /// Hands each block to `take`, in order, on the calling thread. An empty batch is one block.
  void run(const Plan& plan, const Tensor<float>& inputs, const Start& start,
           const std::function<void(const Block&)>& take, const Progress& progress = {}) const;

 private:
  Block run_block(const Plan& plan, const Tensor<float>& inputs, i64 first_row, const Start& start,
                  std::atomic<i64>& done) const;
  /// Some rows of a block, which go through the network `span` steps at a time. Only a chunk of one
  /// row has a span of fewer than all its steps.
  struct Chunk {
    i64 index, first, rows, span;
  };
  void run_chunk(const Plan& plan, Block& block, const Chunk& chunk, const Start& start) const;
  /// `first` counts the block's steps, through all its rows.
  void run_span(const Plan& plan, Block& block, i64 first, Queue& queue, Batch batch,
                std::map<int, Buffer>& states) const;

  Program program_;
  Device device_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int, int>, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace bitspike::detail
