#include "bitspike/engine/files/file_format.hpp"

namespace bitspike::detail {
namespace {

constexpr std::int64_t format_version = 2;

std::string format_name(FileKind kind) {
  if (kind == FileKind::model) return "bitspike model";
  return kind == FileKind::state ? "bitspike state" : "bitspike trace";
}

void require_version(const Fields& header, const char* name, std::int64_t newest) {
  const std::int64_t version = header.integer(name);
  if (version < 1 || version > newest) {
    fail("its ", name, " is ", version,
         ", and the newest that bitspike " BITSPIKE_VERSION " knows is ", newest,
         version > newest ? "; upgrade bitspike" : "");
  }
}

}  // namespace

Fields file_header(FileKind kind) {
  Fields header{{{"format", format_name(kind)},
                 {"format_version", format_version},
                 {"written_by", "bitspike " BITSPIKE_VERSION}}};
  if (kind == FileKind::trace) header.values["numerics_version"] = numerics_version;
  return header;
}

void write_file(const std::filesystem::path& path, FileKind kind, const std::string& group,
                const Fields& content) {
  Fields whole = file_header(kind);
  whole.groups[group] = content;
  h5::NewFile file(path);
  file.root().write(whole);
  file.commit();
}

void require_header(const Fields& header, FileKind kind) {
  const std::string format =
      header.find<std::string>("format").value_or("HDF5 file of another kind");
  if (format != format_name(kind) && format != format_name(FileKind::trace)) {
    fail("it is not a ", format_name(kind), ", but ",
         header.values.contains("format") ? "a " : "an ", format);
  }
  require_version(header, "format_version", format_version);
  if (format == format_name(FileKind::trace))
    require_version(header, "numerics_version", numerics_version);
}

Fields read_header(const std::filesystem::path& path) {
  const Fields header = h5::open_file(path).attributes();
  const bool is_state = !first_difference({{{"format", format_name(FileKind::state)}}}, header);
  return read_file(path, is_state ? FileKind::state : FileKind::model,
                   [](const h5::Group& root) { return root.attributes(); });
}

}  // namespace bitspike::detail
