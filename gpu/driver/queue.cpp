#include "bitspike/gpu/driver/queue.hpp"

#include <array>
#include <cstring>

#include "bitspike/core/threads.hpp"
#include "bitspike/gpu/parts/arguments.h"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 max_items = (i64{1} << 32) - 1024;
/// Small enough that copying one piece overlaps sending the last.
constexpr i64 staging_piece_bytes = 2 << 20;
constexpr std::size_t max_staged_pieces = 16;
/// A smaller result is not worth keeping pinned.
constexpr i64 min_lent_bytes = 64 << 10;

cl_mem memory_of(const Buffer& buffer) { return Argument(buffer).memory; }

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): `cl` throws only after a fork, when it is not called
DeviceQueue::~DeviceQueue() {
  if (!forked() && cl().Finish(lane_.commands.get()) == CL_SUCCESS) {
    context_.keep_lane(std::move(lane_));
  }
}

Buffer DeviceQueue::allocate(i64 bytes) {
  require_unforked();
  const Hardware& hardware = context_.hardware();
  if (bytes > hardware.max_buffer_bytes) {
    fail(hardware.model, " holds at most ", hardware.max_buffer_bytes,
         " bytes in one array, but this needs ", bytes);
  }
  const auto block = lane_.memory->take(bytes, [&](i64 size) {
    return std::make_unique<Owned<cl_mem>>(context_.allocate(size, CL_MEM_READ_WRITE));
  });
  return {{block, block->get()}, bytes};
}

Buffer DeviceQueue::zeros(i64 bytes) {
  Buffer buffer = allocate(bytes);
  if (bytes == 0) return buffer;
  const cl_uint zero = 0;
  check(cl().EnqueueFillBuffer(lane_.commands.get(), memory_of(buffer), &zero, sizeof zero, 0,
                               round_up(bytes, sizeof zero), 0, nullptr, nullptr),
        "clear memory");
  return buffer;
}

Buffer DeviceQueue::copy_of(const void* data, i64 bytes) {
  Buffer buffer = allocate(bytes);
  for (i64 offset = 0; offset < bytes; offset += staging_piece_bytes) {
    if (offset > 0) Heartbeat::checkpoint();
    if (staged_.size() == max_staged_pieces) finish();
    const i64 size = std::min(staging_piece_bytes, bytes - offset);
    void* piece = staged_.emplace_back(context_.pinned(size))->data();
    std::memcpy(piece, static_cast<const char*>(data) + offset, size);
    check(cl().EnqueueWriteBuffer(lane_.commands.get(), memory_of(buffer), CL_FALSE, offset, size,
                                  piece, 0, nullptr, nullptr),
          "send data to the device");
  }
  return buffer;
}

HostBytes DeviceQueue::download(const Buffer& buffer) {
  const auto read_into = [&](void* destination) {
    if (buffer.bytes == 0) return finish();
    check(cl().EnqueueReadBuffer(lane_.commands.get(), memory_of(buffer), CL_TRUE, 0, buffer.bytes,
                                 destination, 0, nullptr, nullptr),
          "fetch a result");
    staged_.clear();
  };
  require_unforked();
  const bool small = buffer.bytes < min_lent_bytes;
  if (auto lent = small ? nullptr : context_.lend_pinned(buffer.bytes)) {
    read_into(lent.get());
    return lent;
  }
  std::shared_ptr<void> bytes(::operator new(buffer.bytes),
                              [](void* at) { ::operator delete(at); });
  if (small) {
    const auto staging = context_.pinned(buffer.bytes);
    read_into(staging->data());
    std::memcpy(bytes.get(), staging->data(), buffer.bytes);
  } else {
    read_into(bytes.get());
  }
  return bytes;
}

void DeviceQueue::copy(const BufferRows& from, const BufferRows& to, i64 rows, i64 row_bytes) {
  using Box = std::array<std::size_t, 3>;
  const auto box = [](i64 across, i64 down, std::size_t deep) {
    return Box{static_cast<std::size_t>(across), static_cast<std::size_t>(down), deep};
  };
  const auto origin = [&](const BufferRows& of) {
    return box(of.offset % of.pitch, of.offset / of.pitch, 0);
  };
  check(cl().EnqueueCopyBufferRect(lane_.commands.get(), memory_of(from.buffer),
                                   memory_of(to.buffer), origin(from).data(), origin(to).data(),
                                   box(row_bytes, rows, 1).data(), from.pitch, 0, to.pitch, 0, 0,
                                   nullptr, nullptr),
        "copy memory");
}

void DeviceQueue::finish() {
  check(cl().Finish(lane_.commands.get()), "finish its work");
  staged_.clear();
}

void DeviceQueue::launch_groups(const Function& function, i64 groups, int group_size,
                                Arguments arguments) {
  enqueue(function, groups, group_size, {}, arguments);
}

void DeviceQueue::launch(const Function& function, i64 items, Arguments arguments) {
  if (items == 0) return;
  enqueue(function, ceil_div(items, default_group_size), default_group_size,
          {static_cast<u32>(items)}, arguments);
}

void DeviceQueue::enqueue(const Function& function, i64 groups, int group_size, Arguments leading,
                          Arguments rest) {
  if (groups * group_size > max_items) {
    fail("an OpenCL device takes fewer than 2^32 values in one step, not ", groups * group_size);
  }
  const Api& api = cl();
  const std::lock_guard lock(function.mutex);
  cl_uint index = 0;
  for (const Arguments& arguments : {leading, rest}) {
    for (const auto& [memory, data, size] : arguments) {
      check(
          api.SetKernelArg(function.handle.get(), index++, size, data != nullptr ? data : &memory),
          "set a kernel's argument");
    }
  }
  const std::size_t local = group_size;
  const std::size_t global = groups * group_size;
  check(api.EnqueueNDRangeKernel(lane_.commands.get(), function.handle.get(), 1, nullptr, &global,
                                 &local, 0, nullptr, nullptr),
        "start a kernel");
}

}  // namespace bitspike::detail::gpu
