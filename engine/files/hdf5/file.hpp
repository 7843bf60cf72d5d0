// HDF5 files as trees of fields: tensors are datasets, and all else is attributes.
// Every failure is a `FileError` that names the file.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "bitspike/core/fields.hpp"

namespace bitspike::detail::h5 {

/// An identifier that is closed with its last copy.
using Handle = std::shared_ptr<std::int64_t>;

class Object {
 public:
  Object(Handle id, std::string failure) : id_(std::move(id)), failure_(std::move(failure)) {}

  /// Those of a type that no field has, which only other programs write, are left out.
  Fields attributes() const;
  void write_attribute(const std::string& name, const Field& value) const;

 protected:
  Handle id_;
  std::string failure_;  ///< how a message begins
};

/// Chunked, compressed and checksummed.
class Dataset : public Object {
 public:
  using Object::Object;

  Shape shape() const;
  /// Entries of the first axis, in the element type of the file.
  AnyTensor read_rows(std::int64_t first, std::int64_t count) const;
  /// The part of that shape which starts at `origin`, along as many axes as that has.
  AnyTensor read(const Shape& origin, const Shape& part) const;
  void write(const Shape& origin, const AnyTensor& part) const;

 private:
  friend class Group;
  void require_stored() const;
};

/// Follows no link that could lead out of the file.
class Group : public Object {
 public:
  using Object::Object;

  std::vector<std::string> children() const;
  bool has(const std::string& name) const;
  Group group(const std::string& name) const;
  Dataset dataset(const std::string& name) const;
  Fields read() const;

  /// Opens the group, or makes it.
  Group make_group(const std::string& name) const;
  /// With the element type of `like`.
  Dataset make_dataset(const std::string& name, const Shape& shape, const AnyTensor& like) const;
  void write(const Fields& fields) const;

 private:
  Handle open(const std::string& name) const;
  Fields read(int depth, std::int64_t& objects) const;
};

/// The root group, for reading.
Group open_file(const std::filesystem::path& path);

/// Written under a temporary name, which is removed unless `commit` gives it the real one.
class NewFile {
 public:
  explicit NewFile(const std::filesystem::path& path);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  Group root() const { return {id_, failure_}; }
  /// Every group and dataset of the file must have been dropped.
  void commit();

 private:
  std::string failure_;
  std::filesystem::path path_, temporary_;
  Handle id_;
};

}  // namespace bitspike::detail::h5
