#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/files/file_format.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {
namespace {

/// Messages can hold paths and names from files, which need not be UTF-8.
void set_error(PyObject* type, const std::exception& error) {
  const py::bytes message(error.what());
  PyErr_SetObject(type, message.attr("decode")("utf-8", "backslashreplace").ptr());
}

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const FileError& error) {
    set_error(PyExc_OSError, error);
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError,
                    "there is not enough memory for arrays or streams of this size");
  }
}

void bind_devices(py::module_& module) {
  py::class_<Device>(module, "Device")
      .def_property_readonly("name", &Device::name)
      .def_property_readonly("description", &Device::description)
      .def_property_readonly(
          "is_host", [](const Device& own) { return own.backend().memory_space() == nullptr; })
      .def_property_readonly("cuda_ordinal",
                             [](const Device& own) { return own.backend().cuda_ordinal(); });
  module.def("device", &device, WithoutGil());
  module.def("devices", &devices, WithoutGil());
  module.def("device_problems", &detail::device_problems, WithoutGil());
  module.def("add_nvidia_folder", &detail::add_nvidia_folder);
  module.def("set_threads", &set_threads);
  module.def("threads", &threads);
}

}  // namespace
}  // namespace bitspike::bindings

PYBIND11_MODULE(_core, module) {
  using namespace bitspike::bindings;
  py::register_local_exception_translator(translate);
  module.attr("version") = BITSPIKE_VERSION;
  module.attr("numerics_version") = bitspike::detail::numerics_version;
  module.attr("max_layer_elements") = bitspike::detail::max_layer_elements;
  module.def("in_standard_float_mode", [](const py::function& work) {
    const bitspike::detail::StandardFloatMode mode;
    return work();
  });
  bind_devices(module);
  bind_streams(module);
  bind_ops(module);
  bind_dlpack(module);
  bind_network(module);
  bind_resolved(module);
  bind_result(module);
  bind_simulator(module);
  bind_layer_runner(module);
  bind_spikes(module);
  bind_trace(module);
}
