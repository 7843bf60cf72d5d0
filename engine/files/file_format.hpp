// What models, states and traces have in common: a header that says what the file is.
#pragma once

#include "bitspike/engine/files/hdf5/file.hpp"

namespace bitspike::detail {

/// Rises when a result is corrected.
inline constexpr std::int64_t numerics_version = 2;

enum class FileKind { model, state, trace };

Fields file_header(FileKind kind);

/// Refuses another kind of file and a newer version. A trace serves as a model or a state too.
void require_header(const Fields& header, FileKind kind);

/// That of a file of any of the kinds, checked.
Fields read_header(const std::filesystem::path& path);

/// A header and one group.
void write_file(const std::filesystem::path& path, FileKind kind, const std::string& group,
                const Fields& content);

/// Returns `read(root)`. Whatever is wrong with the content becomes a `FileError` with the path.
template <class Read>
auto read_file(const std::filesystem::path& path, FileKind kind, const Read& read) {
  return explained<FileError>(text("cannot read '", path.string(), "'"), [&] {
    const h5::Group root = h5::open_file(path);
    require_header(root.attributes(), kind);
    return read(root);
  });
}

}  // namespace bitspike::detail
