// Arrays to and from other libraries without a copy, by DLPack's capsules. The package speaks the
// protocol around them.

#include <cstring>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/engine/devices.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {
namespace {

using namespace detail;

enum : i32 { dlpack_cpu = 1, dlpack_cuda = 2 };

struct DlpackTensor {
  void* data;
  i32 device_type, device_id, axes;
  std::uint8_t kind, bits;
  std::uint16_t lanes;
  i64* shape;
  i64* strides;  ///< in elements; null for row-major
  u64 byte_offset;
};

struct Unversioned {
  static constexpr const char *name = "dltensor", *used_name = "used_dltensor";
  DlpackTensor tensor;
  void* context;
  void (*release)(Unversioned*);
};

struct Versioned {
  static constexpr const char *name = "dltensor_versioned", *used_name = "used_dltensor_versioned";
  static constexpr u64 read_only = 1, is_copied = 2;
  u32 major, minor;
  void* context;
  void (*release)(Versioned*);
  u64 flags;
  DlpackTensor tensor;
};

static_assert(sizeof(DlpackTensor) == 48 && sizeof(Unversioned) == 64 && sizeof(Versioned) == 80);

/// By DLPack's number, the start of NumPy's names.
constexpr std::array<std::string_view, 3> number_kinds{"int", "uint", "float"};

std::string dtype_of(const DlpackTensor& tensor) {
  constexpr int boolean = 6;
  const int bits = tensor.bits;
  if (tensor.lanes == 1 && tensor.kind == boolean && bits == 8) return "bool";
  if (tensor.lanes != 1 || tensor.kind >= number_kinds.size() || bits < 8 || bits > 64) {
    throw py::type_error(
        text("an array must hold real numbers that NumPy knows, not DLPack's type ",
             int{tensor.kind}, " of ", bits, " bits"));
  }
  return text(number_kinds[tensor.kind], bits);
}

/// Null unless the capsule holds an unused one, which the result then owns.
template <class Managed>
std::shared_ptr<const DlpackTensor> consumed(const py::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::name) == 0) return {};
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
  if constexpr (std::same_as<Managed, Versioned>) {
    if (managed->major != 1) throw py::buffer_error(text("DLPack ", managed->major, " is unknown"));
  }
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  return {&managed->tensor, [managed](const DlpackTensor*) {
            if (managed->release != nullptr) managed->release(managed);
          }};
}

bool is_row_major(const DlpackTensor& tensor) {
  i64 stride = 1;
  for (i32 axis = tensor.axes; tensor.strides != nullptr && axis-- > 0;) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

/// The elements in row-major order, by way of host memory.
Buffer gathered(Queue& queue, const DlpackTensor& tensor, const Buffer& first) {
  const i64 size = tensor.bits / 8;
  i64 low = 0, high = 0;
  for (i32 axis = 0; axis < tensor.axes; ++axis)
    (tensor.strides[axis] < 0 ? low : high) += tensor.strides[axis] * (tensor.shape[axis] - 1);
  const HostBytes span =
      queue.download({{first.handle, elements<char>(first) + low * size}, (high - low + 1) * size});
  Buffer ordered = allocate_host(first.bytes);
  for (i64 i = 0; i < first.bytes / size; ++i) {
    i64 at = -low;
    for (i64 axis = tensor.axes, rest = i; axis-- > 0; rest /= tensor.shape[axis])
      at += rest % tensor.shape[axis] * tensor.strides[axis];
    std::memcpy(elements<char>(ordered) + i * size,
                static_cast<const char*>(span.get()) + at * size, size);
  }
  return queue.upload(ordered.handle, ordered.bytes);
}

/// On a CUDA device, the elements are ready in the order of `stream`, and all later work follows
/// it.
DeviceArray from_dlpack(const py::capsule& capsule, std::uintptr_t stream) {
  auto tensor = consumed<Versioned>(capsule);
  if (!tensor) tensor = consumed<Unversioned>(capsule);
  if (!tensor) throw py::buffer_error("this is no DLPack capsule, or one that has been used");
  if (tensor->device_type != dlpack_cpu && tensor->device_type != dlpack_cuda)
    throw py::buffer_error(
        text("DLPack's device type ", tensor->device_type, " is neither the CPU nor CUDA"));
  const std::string dtype = dtype_of(*tensor);
  const Shape shape(tensor->shape, tensor->shape + tensor->axes);
  const GilReleased released;
  const bool is_cuda = tensor->device_type == dlpack_cuda;
  const Device on = device(is_cuda ? text("cuda:", tensor->device_id) : "cpu");
  const i64 bytes = element_count(shape) * (tensor->bits / 8);
  if (bytes == 0) return {shape, dtype, on, {}};
  char* first = static_cast<char*>(tensor->data) + tensor->byte_offset;
  const Buffer given{{std::const_pointer_cast<DlpackTensor>(tensor), first}, bytes};
  const auto in_order = on.backend().in_order_with(stream);
  if (is_row_major(*tensor)) {
    const DeviceArray array(shape, dtype, on, given);
    const std::uintptr_t alignment = is_cuda ? 16 : tensor->bits / 8;
    return reinterpret_cast<std::uintptr_t>(first) % alignment == 0 ? array : array.copy_on(on);
  }
  return {shape, dtype, on, gathered(*on.backend().queue(), *tensor, given)};
}

/// What a capsule keeps alive.
struct Lent {
  Lent(const DeviceArray& of, std::optional<std::uintptr_t> to)
      : array(of), reader(to), shape(of.shape()), strides(shape.size(), 1) {
    for (std::size_t axis = shape.size(); axis-- > 1;)
      strides[axis - 1] = strides[axis] * shape[axis];
  }
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;

  /// Whatever gets the memory next must follow the work that the reader's stream has on it still.
  ~Lent() {
    if (!reader || array.size() == 0) return;
    try {
      array.device().backend().in_order_with(*reader);
    } catch (const std::exception&) {
      return;  // The driver has shut down, or has failed, and so runs nothing more.
    }
  }

  DeviceArray array;
  std::optional<std::uintptr_t> reader;
  Shape shape, strides;
};

template <class Managed>
py::capsule capsule_of(const DeviceArray& array, std::optional<std::uintptr_t> reader, u64 flags) {
  const Backend& backend = array.device().backend();
  const std::optional<int> ordinal = backend.cuda_ordinal();
  if (!ordinal && backend.memory_space() != nullptr)
    throw py::buffer_error(text("DLPack cannot share the memory of ", backend.name()));
  const std::string& dtype = array.dtype();
  const auto* kind =
      std::ranges::find_if(number_kinds, [&](auto name) { return dtype.starts_with(name); });
  if (kind == number_kinds.end()) throw py::buffer_error(text("cannot share an array of ", dtype));
  auto lent = std::make_unique<Lent>(array, reader);
  auto managed = std::make_unique<Managed>();
  managed->tensor = {array.buffer().handle.get(),
                     ordinal ? dlpack_cuda : dlpack_cpu,
                     ordinal.value_or(0),
                     static_cast<i32>(lent->shape.size()),
                     static_cast<std::uint8_t>(kind - number_kinds.begin()),
                     static_cast<std::uint8_t>(std::stoi(dtype.substr(kind->size()))),
                     1,
                     lent->shape.data(),
                     lent->strides.data(),
                     0};
  if constexpr (std::same_as<Managed, Versioned>) {
    managed->major = 1;
    managed->flags = flags;
  }
  managed->context = lent.release();
  managed->release = [](Managed* own) {
    delete static_cast<Lent*>(own->context);
    delete own;
  };
  const PyCapsule_Destructor unless_used = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::name) == 0) return;
    auto* own = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name));
    own->release(own);
  };
  return py::capsule(managed.release(), Managed::name, unless_used);
}

/// `reader` is the borrower's CUDA stream, unless that is the one whose memory it is.
py::capsule to_dlpack(const DeviceArray& array, bool versioned, bool is_copy,
                      std::optional<std::uintptr_t> reader) {
  const u64 flags = is_copy ? Versioned::is_copied : Versioned::read_only;
  return versioned ? capsule_of<Versioned>(array, reader, flags)
                   : capsule_of<Unversioned>(array, reader, flags);
}

}  // namespace

void bind_dlpack(py::module_& module) {
  module.def("from_dlpack", &from_dlpack);
  module.def("to_dlpack", &to_dlpack);
}

}  // namespace bitspike::bindings
