#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "bitspike/engine/files/hdf5/library.hpp"

namespace bitspike::detail::h5 {

namespace fs = std::filesystem;

namespace {

/// So that a crash after the rename cannot leave a file without its content.
std::error_code write_to_disk(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool written = descriptor >= 0 && ::fsync(descriptor) == 0;
  const std::error_code error(written ? 0 : errno, std::generic_category());
  if (descriptor >= 0) ::close(descriptor);
  return error;
}

/// Some file systems of clusters refuse every lock. None is needed, since a file gets its name only
/// once it is whole, and a child that is forked meanwhile would keep it.
Handle access_without_locks(const Calls& call) {
  Handle access = call.own(H5Pcreate(H5P_FILE_ACCESS));
  call(H5Pset_file_locking(*access, false, true));
  return access;
}

/// A rename heeds no mode of the file that it replaces, and nothing heeds one for root.
bool is_read_only(const fs::path& file) {
  std::error_code ignored;
  const fs::perms mode = fs::status(file, ignored).permissions();
  return (mode & fs::perms::owner_write) == fs::perms::none ||
         ::faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) != 0;
}

}  // namespace

Group open_file(const fs::path& path) {
  const std::string failure = text("cannot read '", path.string(), "'");
  const Calls call(failure);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) call.refuse(error.message());
  if (!fs::is_regular_file(status)) call.refuse("it is not a regular file");
  if (call(H5Fis_hdf5(path.c_str())) == 0) call.refuse("it is not an HDF5 file");
  return {call.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access_without_locks(call))), failure};
}

NewFile::NewFile(const fs::path& path) : failure_(text("cannot write '", path.string(), "'")) {
  const Calls call(failure_);
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) call.refuse(error.message());
  if (!path_.has_filename() || (fs::exists(path_, error) && !fs::is_regular_file(path_, error))) {
    call.refuse("it is not a regular file");
  }
  if (fs::exists(path_, error) && is_read_only(path_)) call.refuse("it is read-only");
  temporary_ = path_.parent_path() / text("bitspike-", std::hex, std::random_device()(), ".part");
  const Handle access = access_without_locks(call);
  // The 1.10 format is the first whose metadata is all checksummed.
  call(H5Pset_libver_bounds(*access, H5F_LIBVER_V110, H5F_LIBVER_V110));
  // Without a cache of chunks, a full disk fails the write itself and not an unchecked close.
  call(H5Pset_cache(*access, 0, 0, 0, 0));
  const hid_t created = H5Fcreate(temporary_.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, *access);
  // A full disk can take the name and not the first bytes.
  if (created < 0) fs::remove(temporary_, error);
  id_ = call.own(created);
}

NewFile::~NewFile() {
  id_.reset();
  std::error_code ignored;
  fs::remove(temporary_, ignored);
}

void NewFile::commit() {
  const Calls call(failure_);
  call(H5Fflush(*id_, H5F_SCOPE_LOCAL));
  // Given up first, since even a close that failed must not be repeated.
  call(H5Fclose(std::exchange(*id_, -1)));
  std::error_code error = write_to_disk(temporary_);
  if (!error && fs::exists(path_, error))
    fs::permissions(temporary_, fs::status(path_).permissions(), error);
  if (!error) fs::rename(temporary_, path_, error);
  if (error) call.refuse(error.message());
}

}  // namespace bitspike::detail::h5
