// The device's primary context is used, so that PyTorch's memory and streams are ours too.

#include <deque>
#include <mutex>
#include <vector>

#include "bitspike/gpu/driver/cuda/api.hpp"
#include "bitspike/gpu/driver/cuda/compiler.hpp"

namespace bitspike::detail::gpu::cuda {
namespace {

/// Calls the driver within one context, and leaves the thread's current one as it was.
struct Caller {
  template <class Call, class... Arguments>
  Status status_of(Call Api::*call, Arguments... arguments) const {
    const Api& api = cu();
    if (const Status pushed = api.CtxPushCurrent(context); pushed != success) return pushed;
    const Status status = (api.*call)(arguments...);
    Handle popped = nullptr;
    api.CtxPopCurrent(&popped);
    return status;
  }

  template <class Call, class... Arguments>
  void operator()(const char* action, Call Api::*call, Arguments... arguments) const {
    check(status_of(call, arguments...), action);
  }

  /// For a call that makes an object in its first parameter.
  template <class Call, class... Arguments>
  std::shared_ptr<void> create(const char* action, Status (*Api::*release)(Handle), Call Api::*call,
                               Arguments... arguments) const {
    Handle made = nullptr;
    (*this)(action, call, &made, arguments...);
    return {made, [caller = *this, release](Handle dropped) {
              if (!forked()) caller.status_of(release, dropped);
            }};
  }

  std::shared_ptr<void> event() const {
    return create("make an event", &Api::EventDestroy, &Api::EventCreate, event_without_timing);
  }

  Handle context = nullptr;
};

struct OwnFunction final : Function {
  Handle handle = nullptr;
  std::size_t shared_bytes = 0;
};

class OwnProgram final : public Program {
 public:
  OwnProgram(const Caller& call, std::string binary)
      : call_(call),
        binary_(std::move(binary)),
        module_(call.create("load a program", &Api::ModuleUnload, &Api::ModuleLoadData,
                            binary_.data())) {}

  std::string binary() const override { return binary_; }

  std::unique_ptr<Function> function(const std::string& name) const override {
    auto found = std::make_unique<OwnFunction>();
    call_("find a kernel", &Api::ModuleGetFunction, &found->handle, module_.get(), name.c_str());
    // See LARGE_SHARED_OF.
    const Status status = call_.status_of(&Api::ModuleGetGlobal, nullptr, &found->shared_bytes,
                                          module_.get(), text(name, "_shared").c_str());
    if (status == not_found) {
      found->shared_bytes = 0;
      return found;
    }
    check(status, "measure a kernel's local memory");
    call_("give a kernel its local memory", &Api::FuncSetAttribute, found->handle,
          max_dynamic_shared_bytes, found->shared_bytes);
    return found;
  }

 private:
  Caller call_;
  std::string binary_;
  std::shared_ptr<void> module_;
};

/// The end of the work that was marked on any borrowed stream.
struct BorrowedWork {
  std::mutex mutex;
  std::shared_ptr<void> event;
  u64 marks = 0;
};

class OwnStream final : public Stream {
 public:
  OwnStream(const Caller& call, std::shared_ptr<void> handle, BorrowedWork& borrowed)
      : call_(call), handle_(std::move(handle)), borrowed_(borrowed) {}

  // NOLINTNEXTLINE(bugprone-exception-escape): `cu` throws only after a fork, when it is not called
  ~OwnStream() override {
    if (!sent_.empty() && !forked())
      call_.status_of(&Api::EventSynchronize, sent_.back().read.get());
  }

  void clear(void* memory, i64 words) override {
    call_("clear memory", &Api::MemsetD32Async, memory, 0, words, handle_.get());
  }

  void send(void* memory, i64 offset, Memory pinned, i64 bytes) override {
    const std::lock_guard lock(mutex_);
    forget_pieces_that_were_read();
    // Small pieces are many in a training step, and must not make it wait.
    if (sent_.size() >= max_sent_pieces && bytes > 1 << 20) {
      call_("send data to the device", &Api::EventSynchronize,
            sent_[sent_.size() - max_sent_pieces].read.get());
    }
    const Piece& piece = sent_.emplace_back(Piece{std::move(pinned), call_.event()});
    call_("send data to the device", &Api::MemcpyHtoDAsync, static_cast<char*>(memory) + offset,
          piece.pinned.get(), bytes, handle_.get());
    call_("send data to the device", &Api::EventRecord, piece.read.get(), handle_.get());
  }

  void fetch(void* to, void* memory, i64 bytes) override {
    call_("fetch a result", &Api::MemcpyDtoHAsync, to, memory, bytes, handle_.get());
    finish();
  }

  void launch(const Function& function, i64 groups, int group_size,
              std::span<const Argument> arguments) override {
    std::vector<const void*> values;
    values.reserve(arguments.size());
    for (const Argument& argument : arguments) values.push_back(argument.bytes());
    const auto& own = static_cast<const OwnFunction&>(function);
    call_("start a kernel", &Api::LaunchKernel, own.handle, groups, 1, 1, group_size, 1, 1,
          own.shared_bytes, handle_.get(), values.data(), nullptr);
  }

  void finish() override {
    call_("finish its work", &Api::StreamSynchronize, handle_.get());
    const std::lock_guard lock(mutex_);
    forget_pieces_that_were_read();
  }

  void follow_borrowed() override {
    const std::lock_guard lock(borrowed_.mutex);
    await_borrowed();
  }

  void mark_borrowed() override {
    const std::lock_guard lock(borrowed_.mutex);
    // Another thread may have marked its stream since this one began.
    await_borrowed();
    if (!borrowed_.event) borrowed_.event = call_.event();
    call_("order its streams", &Api::EventRecord, borrowed_.event.get(), handle_.get());
    followed_marks_ = ++borrowed_.marks;
  }

 private:
  struct Piece {
    Memory pinned;
    std::shared_ptr<void> read;
  };

  void forget_pieces_that_were_read() {
    while (!sent_.empty() &&
           call_.status_of(&Api::EventQuery, sent_.front().read.get()) != not_ready) {
      sent_.pop_front();
    }
  }

  void await_borrowed() {
    if (followed_marks_ == borrowed_.marks) return;
    call_("order its streams", &Api::StreamWaitEvent, handle_.get(), borrowed_.event.get(), 0);
    followed_marks_ = borrowed_.marks;
  }

  Caller call_;
  std::shared_ptr<void> handle_;
  BorrowedWork& borrowed_;
  u64 followed_marks_ = 0;
  std::mutex mutex_;
  std::deque<Piece> sent_;
};

class OwnDriver final : public Driver {
 public:
  OwnDriver(int device, int capability) : compiler_(driver_release()), capability_(capability) {
    check(cu().DevicePrimaryCtxRetain(&call_.context, device), "open the device");
  }

  Memory allocate(i64 bytes) override {
    const Memory memory = call_.create("allocate memory", &Api::MemFree, &Api::MemAlloc, bytes);
    // A queue drops buffers that it still works on, and CUDA does not promise to wait for that.
    return {memory.get(), [memory, call = call_](void* /*address*/) {
              if (!forked()) call.status_of(&Api::CtxSynchronize);
            }};
  }

  Memory pin(i64 bytes) override {
    return call_.create("pin host memory", &Api::MemFreeHost, &Api::MemAllocHost, bytes);
  }

  std::unique_ptr<Stream> stream() override {
    return std::make_unique<OwnStream>(
        call_,
        call_.create("make a stream", &Api::StreamDestroy, &Api::StreamCreate, stream_non_blocking),
        borrowed_);
  }

  std::unique_ptr<Stream> borrow(std::uintptr_t stream) override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack and PyTorch give streams as integers
    const std::shared_ptr<void> unowned(std::shared_ptr<void>(), reinterpret_cast<Handle>(stream));
    return std::make_unique<OwnStream>(call_, unowned, borrowed_);
  }

  std::string compiler() const override { return compiler_.identity(); }

  std::unique_ptr<Program> build(const Recipe& recipe) override {
    return load(recipe, compiler_.compile(recipe, capability_));
  }

  std::unique_ptr<Program> load(const Recipe& /*recipe*/, const std::string& binary) override {
    return std::make_unique<OwnProgram>(call_, binary);
  }

 private:
  Compiler compiler_;
  int capability_;
  Caller call_;
  BorrowedWork borrowed_;
};

}  // namespace

std::unique_ptr<Driver> open(int device, int capability) {
  return std::make_unique<OwnDriver>(device, capability);
}

}  // namespace bitspike::detail::gpu::cuda
