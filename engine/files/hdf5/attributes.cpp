
#include "bitspike/engine/files/hdf5/library.hpp"

namespace bitspike::detail::h5 {
namespace {

struct Layout {
  Handle type;
  Shape shape;
  const void* data;
};

Layout layout_of(const Calls& call, const std::int64_t& value) {
  return {call.own(H5Tcopy(H5T_NATIVE_INT64)), {}, &value};
}

Layout layout_of(const Calls& call, const double& value) {
  return {call.own(H5Tcopy(H5T_NATIVE_DOUBLE)), {}, &value};
}

/// Of fixed length, since strings of variable length live outside the checksummed metadata.
Layout layout_of(const Calls& call, const std::string& value) {
  const Handle type = call.own(H5Tcopy(H5T_C_S1));
  call(H5Tset_size(*type, value.size() + 1));
  call(H5Tset_cset(*type, H5T_CSET_UTF8));
  return {type, {}, value.c_str()};
}

template <class T>
Layout layout_of(const Calls& call, const std::vector<T>& values) {
  return {layout_of(call, T{}).type, {std::ssize(values)}, values.data()};
}

template <class T>
Layout layout_of(const Calls& /*call*/, const Tensor<T>& /*tensor*/) {
  throw std::logic_error("a tensor is a dataset, not an attribute");
}

template <class T>
Field read_numbers(const Calls& call, const Handle& attribute, const Shape& shape) {
  std::vector<T> values(element_count(shape));
  if (!values.empty()) call(H5Aread(*attribute, *layout_of(call, T{}).type, values.data()));
  return shape.empty() ? Field(values[0]) : Field(values);
}

std::optional<Field> read_attribute(const Calls& call, const Handle& attribute) {
  const Handle type = call.own(H5Aget_type(*attribute));
  const Shape shape = extent_of(call, call.own(H5Aget_space(*attribute)));
  const H5T_class_t kind = H5Tget_class(*type);
  if (shape.size() > 1 || element_count(shape) > max_layer_elements) return {};
  if (kind == H5T_INTEGER) return read_numbers<std::int64_t>(call, attribute, shape);
  if (kind == H5T_FLOAT) return read_numbers<double>(call, attribute, shape);
  if (kind != H5T_STRING || !shape.empty() || call(H5Tis_variable_str(*type)) != 0) return {};
  std::string letters(H5Tget_size(*type), '\0');
  call(H5Aread(*attribute, *type, letters.data()));
  return letters.substr(0, letters.find('\0'));
}

}  // namespace

Fields Object::attributes() const {
  const Calls call(failure_);
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* into) -> herr_t {
    static_cast<std::vector<std::string>*>(into)->emplace_back(name);
    return 0;
  };
  call(H5Aiterate2(*id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
  Fields fields;
  for (const std::string& name : names) {
    const auto value = read_attribute(call, call.own(H5Aopen(*id_, name.c_str(), H5P_DEFAULT)));
    if (value) fields.values[name] = *value;
  }
  return fields;
}

void Object::write_attribute(const std::string& name, const Field& value) const {
  const Calls call(failure_);
  const Layout layout = std::visit([&](const auto& held) { return layout_of(call, held); }, value);
  const Handle attribute = call.own(H5Acreate2(
      *id_, name.c_str(), *layout.type, *make_space(call, layout.shape), H5P_DEFAULT, H5P_DEFAULT));
  call(H5Awrite(*attribute, *layout.type, layout.data));
}

}  // namespace bitspike::detail::h5
