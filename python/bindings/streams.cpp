#include "bitspike/bitstream/encode.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {

Coding coding_named(const std::string& word) {
  return detail::choose("coding", word, detail::codings());
}

void bind_streams(py::module_& module) {
  py::class_<Streams>(module, "Streams")
      .def_static("from_bits", &Streams::from_bits, WithoutGil())
      .def_static("from_words", &Streams::from_words, WithoutGil())
      .def_property_readonly("shape", &Streams::shape)
      .def_property_readonly("length", &Streams::length)
      .def_property_readonly("device", &Streams::device)
      .def("words", &Streams::words, WithoutGil())
      .def("bits", &Streams::bits, WithoutGil())
      .def("counts", &Streams::counts, WithoutGil())
      .def("entry", &Streams::operator[], WithoutGil())
      .def("equals", &Streams::operator==, WithoutGil())
      .def("to", &Streams::to, WithoutGil())
      .def("decode", &Streams::decode, WithoutGil());

  module.def("check_generator", [](const Generator& /*checked*/) {});
  module.def("encode", &encode, WithoutGil());
}

}  // namespace bitspike::bindings
