#include "bitspike/engine/files/hdf5/library.hpp"

namespace bitspike::detail::h5 {
namespace {

constexpr int max_depth = 8;
constexpr std::int64_t max_objects = 200'000;

}  // namespace

std::vector<std::string> Group::children() const {
  const Calls call(failure_);
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* into) -> herr_t {
    static_cast<std::vector<std::string>*>(into)->push_back(unescaped(name));
    return 0;
  };
  call(H5Literate(*id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
  return names;
}

bool Group::has(const std::string& name) const {
  const Calls call(failure_);
  return call(H5Lexists(*id_, escaped(name).c_str(), H5P_DEFAULT)) > 0;
}

Handle Group::open(const std::string& name) const {
  const Calls call(failure_);
  if (!has(name)) call.refuse(text("'", name, "' is missing"));
  H5L_info_t link;
  call(H5Lget_info(*id_, escaped(name).c_str(), &link, H5P_DEFAULT));
  if (link.type != H5L_TYPE_HARD) call.refuse(text("'", name, "' is a link to somewhere else"));
  return call.own(H5Oopen(*id_, escaped(name).c_str(), H5P_DEFAULT));
}

Group Group::group(const std::string& name) const {
  const Calls call(failure_);
  const Handle child = open(name);
  if (H5Iget_type(*child) != H5I_GROUP) call.refuse(text("'", name, "' is not a group"));
  return {child, failure_};
}

Dataset Group::dataset(const std::string& name) const {
  const Calls call(failure_);
  const Handle child = open(name);
  if (H5Iget_type(*child) != H5I_DATASET) call.refuse(text("'", name, "' is not a dataset"));
  Dataset found(child, failure_);
  found.require_stored();
  return found;
}

Fields Group::read() const {
  std::int64_t objects = 0;
  return read(0, objects);
}

Fields Group::read(int depth, std::int64_t& objects) const {
  const Calls call(failure_);
  if (depth > max_depth) call.refuse(text("groups nest deeper than the limit of ", max_depth));
  Fields fields = attributes();
  for (const std::string& name : children()) {
    if (++objects > max_objects) call.refuse(text("it has more than ", max_objects, " objects"));
    if (H5Iget_type(*open(name)) == H5I_GROUP) {
      fields.groups[name] = group(name).read(depth + 1, objects);
    } else {
      const Dataset child = dataset(name);
      std::visit([&](const auto& tensor) { fields.values[name] = tensor; },
                 child.read_rows(0, child.shape()[0]));
    }
  }
  return fields;
}

Group Group::make_group(const std::string& name) const {
  const Calls call(failure_);
  if (has(name)) return group(name);
  const Handle properties = call.own(H5Pcreate(H5P_GROUP_CREATE));
  call(H5Pset_obj_track_times(*properties, false));
  return {call.own(H5Gcreate2(*id_, escaped(name).c_str(), *link_properties(call), *properties,
                              H5P_DEFAULT)),
          failure_};
}

void Group::write(const Fields& fields) const {
  for (const auto& field : fields.values) {
    const auto write_value = [&]<class T>(const T& value) {
      if constexpr (requires { value.storage(); }) {
        make_dataset(field.first, value.shape(), value).write({0}, value);
      } else {
        write_attribute(field.first, value);
      }
    };
    std::visit(write_value, field.second);
  }
  for (const auto& [name, inner] : fields.groups) make_group(name).write(inner);
}

}  // namespace bitspike::detail::h5
