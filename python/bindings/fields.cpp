#include "conversions.hpp"

namespace bitspike::bindings {

detail::Fields to_fields(const py::dict& dictionary) {
  detail::Fields fields;
  for (const auto& [key, value] : dictionary) {
    const auto name = key.cast<std::string>();
    if (py::isinstance<py::dict>(value)) {
      fields.groups[name] = to_fields(value.cast<py::dict>());
    } else if (py::isinstance<py::array>(value)) {
      std::visit([&](const auto& tensor) { fields.values[name] = tensor; },
                 value.cast<AnyTensor>());
    } else if (!value.is_none()) {
      fields.values[name] = value.cast<detail::Field>();
    }
  }
  return fields;
}

py::dict to_dict(const detail::Fields& fields) {
  py::dict dictionary = py::cast(fields.values);
  for (const auto& [name, group] : fields.groups) dictionary[py::str(name)] = to_dict(group);
  return dictionary;
}

}  // namespace bitspike::bindings
