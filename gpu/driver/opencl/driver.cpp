#include <mutex>
#include <vector>

#include "bitspike/gpu/driver/opencl/api.hpp"

namespace bitspike::detail::gpu::opencl {
namespace {

/// OpenCL keeps a kernel's arguments in its handle, so a launch holds the mutex.
struct OwnFunction final : Function {
  Owned<cl_kernel> handle;
  mutable std::mutex mutex;
};

class OwnProgram final : public Program {
 public:
  explicit OwnProgram(Owned<cl_program> handle) : handle_(std::move(handle)) {}
  cl_program handle() const { return handle_.get(); }

  std::string binary() const override {
    std::size_t size = 0;
    check(cl().GetProgramInfo(handle(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
          "measure a program");
    std::string binary(size, '\0');
    char* bytes = binary.data();
    check(cl().GetProgramInfo(handle(), CL_PROGRAM_BINARIES, sizeof bytes,
                              static_cast<void*>(&bytes), nullptr),
          "read a program");
    return binary;
  }

  std::unique_ptr<Function> function(const std::string& name) const override {
    auto found = std::make_unique<OwnFunction>();
    found->handle = create("find a kernel", cl().CreateKernel, handle(), name.c_str());
    return found;
  }

 private:
  Owned<cl_program> handle_;
};

class OwnStream final : public Stream {
 public:
  explicit OwnStream(Owned<cl_command_queue> commands) : commands_(std::move(commands)) {}

  void clear(void* memory, i64 words) override {
    const cl_uint zero = 0;
    check(cl().EnqueueFillBuffer(commands_.get(), static_cast<cl_mem>(memory), &zero, sizeof zero,
                                 0, words * sizeof zero, 0, nullptr, nullptr),
          "clear memory");
  }

  void send(void* memory, i64 offset, Memory pinned, i64 bytes) override {
    if (sent_.size() == max_sent_pieces) finish();
    check(cl().EnqueueWriteBuffer(commands_.get(), static_cast<cl_mem>(memory), CL_FALSE, offset,
                                  bytes, sent_.emplace_back(std::move(pinned)).get(), 0, nullptr,
                                  nullptr),
          "send data to the device");
  }

  void fetch(void* to, void* memory, i64 bytes) override {
    check(cl().EnqueueReadBuffer(commands_.get(), static_cast<cl_mem>(memory), CL_TRUE, 0, bytes,
                                 to, 0, nullptr, nullptr),
          "fetch a result");
    sent_.clear();
  }

  void launch(const Function& function, i64 groups, int group_size,
              std::span<const Argument> arguments) override {
    const Api& api = cl();
    const auto& own = static_cast<const OwnFunction&>(function);
    const std::lock_guard lock(own.mutex);
    for (cl_uint index = 0; const Argument& argument : arguments) {
      check(api.SetKernelArg(own.handle.get(), index++, argument.size, argument.bytes()),
            "set a kernel's argument");
    }
    const std::size_t local = group_size, global = groups * group_size;
    check(api.EnqueueNDRangeKernel(commands_.get(), own.handle.get(), 1, nullptr, &global, &local,
                                   0, nullptr, nullptr),
          "start a kernel");
  }

  void finish() override {
    check(cl().Finish(commands_.get()), "finish its work");
    sent_.clear();
  }

 private:
  Owned<cl_command_queue> commands_;
  std::vector<Memory> sent_;
};

class OwnDriver final : public Driver {
 public:
  OwnDriver(cl_device_id device, bool is_nvidia)
      : device_(device),
        is_nvidia_(is_nvidia),
        context_(
            create("open the device", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr)),
        mapper_(new_commands()) {}

  Memory allocate(i64 bytes) override { return buffer(bytes, CL_MEM_READ_WRITE); }

  Memory pin(i64 bytes) override {
    const Memory memory = buffer(bytes, CL_MEM_ALLOC_HOST_PTR);
    cl_int status = CL_SUCCESS;
    void* data =
        cl().EnqueueMapBuffer(mapper_.get(), static_cast<cl_mem>(memory.get()), CL_TRUE,
                              CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr, &status);
    check(status, "pin host memory");
    return {data, [memory, mapper = mapper_](void* mapped) {
              if (forked()) return;
              cl().EnqueueUnmapMemObject(mapper.get(), static_cast<cl_mem>(memory.get()), mapped, 0,
                                         nullptr, nullptr);
              cl().Finish(mapper.get());
            }};
  }

  std::unique_ptr<Stream> stream() override { return std::make_unique<OwnStream>(new_commands()); }

  std::string compiler() const override {
    const bool divides_exactly =
        (property<cl_device_fp_config>(device_, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    return text("-cl-std=CL1.2 -w ",
                divides_exactly ? "-cl-fp32-correctly-rounded-divide-sqrt " : "");
  }

  std::unique_ptr<Program> build(const Recipe& recipe) override {
    const char* source = recipe.source.c_str();
    auto program = std::make_unique<OwnProgram>(
        create("take a source", cl().CreateProgramWithSource, context_.get(), 1, &source, nullptr));
    if (!recipe.needs_sm_90a) return built(std::move(program), recipe);
    // No build option selects sm_90a. NVIDIA's driver fails to assemble such a source for sm_90,
    // but still hands out the PTX, and takes it back with the target changed.
    try_to_build(*program, recipe);
    std::string ptx = program->binary();
    constexpr std::string_view target = ".target sm_90";
    const std::size_t at = ptx.find(target);
    if (at == std::string::npos) fail_with_log(*program);
    if (ptx[at + target.size()] != 'a') ptx.insert(at + target.size(), 1, 'a');
    return load(recipe, ptx);
  }

  std::unique_ptr<Program> load(const Recipe& recipe, const std::string& binary) override {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    return built(
        std::make_unique<OwnProgram>(create("take a binary", cl().CreateProgramWithBinary,
                                            context_.get(), 1, &device_, &size, &bytes, nullptr)),
        recipe);
  }

 private:
  Owned<cl_command_queue> new_commands() const {
    return create("make a queue", cl().CreateCommandQueue, context_.get(), device_, 0);
  }

  Memory buffer(i64 bytes, cl_mem_flags flags) const {
    return create("allocate memory", cl().CreateBuffer, context_.get(), flags, bytes, nullptr);
  }

  cl_int try_to_build(const OwnProgram& program, const Recipe& recipe) const {
    std::string options = compiler() + recipe.options;
    if (is_nvidia_ && recipe.max_registers > 0)
      options += text(" -cl-nv-maxrregcount=", recipe.max_registers);
    return cl().BuildProgram(program.handle(), 1, &device_, options.c_str(), nullptr, nullptr);
  }

  [[noreturn]] void fail_with_log(const OwnProgram& program) const {
    const std::string log =
        query_text(cl().GetProgramBuildInfo, program.handle(), device_, CL_PROGRAM_BUILD_LOG);
    fail<DeviceError>("OpenCL could not build a program: ", log.substr(0, 1000));
  }

  std::unique_ptr<Program> built(std::unique_ptr<OwnProgram> program, const Recipe& recipe) const {
    const cl_int status = try_to_build(*program, recipe);
    if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY) fail_with_log(*program);
    check(status, "build a program");
    return program;
  }

  cl_device_id device_;
  bool is_nvidia_;
  Owned<cl_context> context_;
  std::shared_ptr<std::remove_pointer_t<cl_command_queue>> mapper_;
};

}  // namespace

std::unique_ptr<Driver> open(cl_device_id device, bool is_nvidia) {
  return std::make_unique<OwnDriver>(device, is_nvidia);
}

}  // namespace bitspike::detail::gpu::opencl
