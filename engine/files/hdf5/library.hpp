// Safe calls into HDF5's C API. Only the files in this folder include it.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>

#include "bitspike/engine/files/hdf5/file.hpp"

namespace bitspike::detail::h5 {

/// Held around every use of the library: one thread at a time, and no printed error stacks.
class Calls {
 public:
  /// `failure` begins the message of any error: "cannot read 'x.h5'".
  explicit Calls(std::string failure);
  ~Calls();
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;

  /// Passes on a result, or throws `FileError` for a negative one.
  template <class Result>
  Result operator()(Result result) const {
    if (result < 0) refuse(last_error());
    return result;
  }

  /// Takes ownership of a new identifier.
  Handle own(hid_t id) const;

  [[noreturn]] void refuse(const std::string& why) const;

 private:
  static std::string last_error();

  std::lock_guard<std::recursive_mutex> lock_;
  std::string failure_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

Handle make_space(const Calls& call, const Shape& shape);
Shape extent_of(const Calls& call, const Handle& space);

/// Names may hold '/' or be ".", which HDF5 takes for paths.
std::string escaped(const std::string& name);
std::string unescaped(const std::string& name);

/// Properties that mark a new link's name as UTF-8.
Handle link_properties(const Calls& call);

}  // namespace bitspike::detail::h5
