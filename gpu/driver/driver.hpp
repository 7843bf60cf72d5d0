// All that OpenCL and CUDA must each provide. Nothing outside this folder knows which one runs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>

#include "bitspike/core/backend.hpp"
#include "bitspike/core/error.hpp"

namespace bitspike::detail::gpu {

/// Unlike other failures it may pass, so it is never held against a device.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// What a program is built from.
struct Recipe {
  std::string source;
  std::string options = {};  ///< definitions, as "-DNAME=value", with spaces between them
  bool needs_sm_90a = false;
  int max_registers = 0;  ///< of a work-item on an NVIDIA GPU; 0 leaves that to the compiler

  bool operator<(const Recipe& other) const {
    return std::tie(options, needs_sm_90a, max_registers, source) <
           std::tie(other.options, other.needs_sm_90a, other.max_registers, other.source);
  }
};

/// One argument of a kernel: a buffer (null if it has no handle), or plain data.
struct Argument {
  Argument(const Buffer& buffer) : memory(buffer.handle.get()) {}
  template <class T>
  requires std::is_trivially_copyable_v<T> &&(sizeof(T) % 4 == 0) Argument(const T& value)
      : data(&value), size(sizeof value) {}

  const void* bytes() const { return data != nullptr ? data : static_cast<const void*>(&memory); }

  void* memory = nullptr;
  const void* data = nullptr;
  std::size_t size = sizeof(void*);
};

/// A kernel function of a built program.
class Function {
 public:
  virtual ~Function() = default;
};

class Program {
 public:
  virtual ~Program() = default;
  /// What `Driver::load` takes.
  virtual std::string binary() const = 0;
  virtual std::unique_ptr<Function> function(const std::string& name) const = 0;
};

/// Memory that is freed with its last owner: a buffer's handle, or the address of host memory.
using Memory = std::shared_ptr<void>;

/// Commands that a device runs in order.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void clear(void* memory, i64 words) = 0;
  /// Keeps `pinned` until it has been read, and may wait for earlier pieces.
  virtual void send(void* memory, i64 offset, Memory pinned, i64 bytes) = 0;
  /// Waits for the bytes.
  virtual void fetch(void* to, void* memory, i64 bytes) = 0;
  virtual void launch(const Function& function, i64 groups, int group_size,
                      std::span<const Argument> arguments) = 0;
  virtual void finish() = 0;

  // Nobody waits for a borrowed stream, so the device must keep its work in order with the rest.

  /// Later commands wait for those of all borrowed streams, as far as they were marked.
  virtual void follow_borrowed() {}
  virtual void mark_borrowed() {}
};

/// How many pieces a stream keeps on their way to the device.
inline constexpr std::size_t max_sent_pieces = 16;

/// An open device. Safe to use from several threads. Every failure is a `DeviceError`.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Memory allocate(i64 bytes) = 0;
  /// Host memory that the device reaches directly.
  virtual Memory pin(i64 bytes) = 0;
  virtual std::unique_ptr<Stream> stream() = 0;
  /// A stream of the caller's, which several threads may use. Null if the driver has none such.
  virtual std::unique_ptr<Stream> borrow(std::uintptr_t /*stream*/) { return {}; }

  /// What a binary depends on, besides the recipe and the hardware.
  virtual std::string compiler() const = 0;
  /// The error has the compiler's log.
  virtual std::unique_ptr<Program> build(const Recipe& recipe) = 0;
  virtual std::unique_ptr<Program> load(const Recipe& recipe, const std::string& binary) = 0;
};

}  // namespace bitspike::detail::gpu
