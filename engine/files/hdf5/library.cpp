#include "bitspike/engine/files/hdf5/library.hpp"

#include <pthread.h>

#include <string_view>

namespace bitspike::detail::h5 {
namespace {

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  // After a failed close, the library's own clean-up can crash at exit.
  [[maybe_unused]] static const herr_t declined = H5dont_atexit();
  // A child must not inherit the library in the middle of another thread's call.
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { std::construct_at(&mutex); });
  return mutex;
}

std::string replaced(std::string name, std::string_view from, std::string_view to) {
  for (auto at = name.find(from); at != std::string::npos; at = name.find(from, at + to.size())) {
    name.replace(at, from.size(), to);
  }
  return name;
}

}  // namespace

Calls::Calls(std::string failure) : lock_(library_mutex()), failure_(std::move(failure)) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Calls::~Calls() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

Handle Calls::own(hid_t id) const {
  return {new hid_t((*this)(id)), [](const hid_t* owned) {
            const Calls quietly("");
            if (*owned >= 0) H5Idec_ref(*owned);
            delete owned;
          }};
}

void Calls::refuse(const std::string& why) const { fail<FileError>(failure_, ": ", why); }

std::string Calls::last_error() {
  std::string cause = "HDF5 gave no reason";
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* into) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(into) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &cause);
  // A failed system call comes with a page of details around the part that matters.
  constexpr std::string_view marker = "error message = '";
  const auto start = cause.find(marker);
  if (start == std::string::npos) return cause;
  cause.erase(0, start + marker.size());
  return cause.substr(0, cause.find('\''));
}

Handle make_space(const Calls& call, const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return call.own(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

Shape extent_of(const Calls& call, const Handle& space) {
  if (H5Sget_simple_extent_type(*space) == H5S_NULL) return {0};
  std::vector<hsize_t> extents(call(H5Sget_simple_extent_ndims(*space)));
  call(H5Sget_simple_extent_dims(*space, extents.data(), nullptr));
  return {extents.begin(), extents.end()};
}

std::string escaped(const std::string& name) {
  if (name == ".") return "%2E";
  return replaced(replaced(name, "%", "%25"), "/", "%2F");
}

std::string unescaped(const std::string& name) {
  if (name == "%2E") return ".";
  return replaced(replaced(name, "%2F", "/"), "%25", "%");
}

Handle link_properties(const Calls& call) {
  Handle properties = call.own(H5Pcreate(H5P_LINK_CREATE));
  call(H5Pset_char_encoding(*properties, H5T_CSET_UTF8));
  return properties;
}

}  // namespace bitspike::detail::h5
