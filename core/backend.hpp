// What a device must provide. The scalar back end in cpu/scalar is the specification.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bitspike/core/buffer.hpp"
#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// Rows that lie `pitch` bytes apart in a buffer, the first at `offset`.
struct BufferRows {
  const Buffer& buffer;
  i64 offset, pitch;
};

using HostBytes = std::shared_ptr<const void>;

/// One thread's work on a device, in order. A queue may use another one's buffer once that has
/// finished. The buffers that a queue made may be dropped while it still works on them; others
/// must be kept until it has finished.
class Queue {
 public:
  /// Waits for the work that remains.
  virtual ~Queue() = default;

  /// Memory with any content.
  virtual Buffer allocate(i64 bytes) = 0;
  virtual Buffer zeros(i64 bytes) = 0;
  /// The CPU does not copy, so `data` must stay unchanged for as long as the buffer lives.
  virtual Buffer upload(HostBytes data, i64 bytes) = 0;
  /// Waits for the work so far. The CPU does not copy; a GPU may lend pinned memory.
  virtual HostBytes download(const Buffer& buffer) = 0;
  /// Between two buffers. Neither pitch is less than `row_bytes`.
  virtual void copy(const BufferRows& from, const BufferRows& to, i64 rows, i64 row_bytes) = 0;
  virtual void finish() = 0;

  template <class T>
  Buffer upload(const Tensor<T>& tensor) {
    if (is_resident(tensor)) return resident_buffer(tensor);
    return upload(tensor.storage(), tensor.size() * i64{sizeof(T)});
  }
};

/// What one call of a kernel works on.
struct Batch {
  std::vector<Buffer> operands;
  i64 samples = 1;       ///< at least 1
  i64 first_sample = 0;  ///< the index of the first one in the whole data set
  Buffer tallies = {};   ///< uint32 counters, for the steps that clip

  /// In a network with state, each of the `samples` rows is one step of a sequence: all `steps` of
  /// the first sequence, then those of the next. Philox takes both numbers.
  i64 steps = 1;
  i64 first_step = 0;
  /// For a step with state: a buffer for each slot, with a row for each sequence. The kernel leaves
  /// them as they are, and puts new ones with the state after the last step in their places.
  Buffer* state = nullptr;
  /// How many steps of this run, as against all since rest, came before these.
  i64 steps_done = 0;

  i64 sequences() const { return samples / steps; }
  i64 sample_of(i64 row) const { return first_sample + row / steps; }
  i64 step_of(i64 row) const { return first_step + row % steps; }
};

/// What a kernel or a chain of kernels needs, so that a back end can size its chunks.
struct Cost {
  i64 sample_bytes = 0;       ///< working memory for each sample, beyond operands and result
  double sample_seconds = 0;  ///< a rough guess, on one lane
  i64 weight_bytes = 0;       ///< read once for each chunk, however small that is
  double chunk_seconds = 0;   ///< spent on making weights for each chunk, likewise
};

/// A step made ready for one device, with its weights resident. Several threads may run it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// Returns `samples * output_bytes(step)` new bytes, and leaves the operands as they are.
  virtual Buffer run(Queue& queue, const Batch& batch) const = 0;
  virtual Cost cost() const { return {}; }
};

/// A kernel whose work is `work(queue, batch)`, for a back end whose queues are `OwnQueue`.
template <class OwnQueue = Queue, class Work>
std::unique_ptr<Kernel> as_kernel(const Cost& cost, Work work) {
  struct Made final : Kernel {
    Made(const Cost& of, Work own) : cost_(of), work_(std::move(own)) {}
    Buffer run(Queue& queue, const Batch& batch) const override {
      return work_(static_cast<OwnQueue&>(queue), batch);
    }
    Cost cost() const override { return cost_; }

    Cost cost_;
    Work work_;
  };
  return std::make_unique<Made>(cost, std::move(work));
}

/// How to run many samples: `samples` at a time, on `lanes` threads that each have a queue.
struct Chunking {
  i64 samples;
  int lanes;
};

/// Safe to use from several threads. Back ends live as long as the process.
class Backend {
 public:
  virtual ~Backend() = default;

  /// A name that chooses exactly this back end.
  virtual std::string name() const = 0;
  virtual std::string description() const = 0;

  /// Cheap enough to call for every chunk.
  virtual std::unique_ptr<Queue> queue() const = 0;
  virtual std::unique_ptr<Kernel> prepare(const Step& step) const = 0;

  /// `cost.sample_bytes` here includes operands and results. A chunk fits the device's memory,
  /// has fewer than 2^31 elements in any buffer, and is short enough for a prompt Ctrl-C.
  virtual Chunking chunking(i64 samples, const Cost& cost) const = 0;

  /// Back ends with the same non-null value can use each other's buffers. Null is host memory.
  virtual const void* memory_space() const = 0;

  /// CUDA's number for the device, if that is its driver. A buffer's handle is then its address.
  virtual std::optional<int> cuda_ordinal() const { return {}; }
  /// While the result lives, the queues that this thread makes put their work on a CUDA stream of
  /// the caller's, and wait for it only to download. Any queue that is made afterwards
  /// follows what the stream had by then. Null under any other driver.
  virtual std::shared_ptr<void> in_order_with(std::uintptr_t /*stream*/) const { return {}; }
};

}  // namespace bitspike::detail
