#include "npy.hpp"

#include "ir/fail.hpp"
#include "ir/kernel.hpp"
#include "runtime/os/files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace cubist::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's letter for its kind, or 0 if NumPy lacks the type.
char kind_of(Item item) {
  const ir::Type type = item.type;
  if (item.struct_size != 0 || (type.is_small_float() && item.type != ElementType::f16)) return 0;
  return type.is_bool() ? 'b' : type.is_float() ? 'f' : type.is_signed() ? 'i' : 'u';
}

std::string code_of(Item item) {
  const char own = kind_of(item), kind = own != 0 ? own : item.struct_size != 0 ? 'V' : 'u';
  return fmt::format("{}{}", kind, item.bytes());
}

/// The header is the text of a Python dict.
class Header {
 public:
  Header(const std::string& path, std::string_view text) : path_(path), text_(text) {}

  /// Such as "<f4". It is empty for records, which are described by a list.
  std::string_view description() const {
    const std::string_view rest = after("descr");
    return rest.starts_with('[') ? "" : rest.substr(1, rest.find(rest[0], 1) - 1);
  }

  bool has_big_endian_field() const {
    return description().empty() && text_.find("'>") != text_.npos;
  }

  bool is_column_major() const { return after("fortran_order").starts_with("True"); }

  Dims shape() const {
    std::string_view rest = after("shape");
    if (!rest.starts_with('(') || rest.find(')') == rest.npos) refuse();
    rest = rest.substr(1, rest.find(')') - 1);
    Dims shape;
    for (std::size_t at = 0; (at = rest.find_first_not_of(", L", at)) != rest.npos;) {
      u64 extent = 0;
      const auto [end, error] = std::from_chars(&rest[at], std::to_address(rest.end()), extent);
      if (error != std::errc()) refuse();
      if (shape.size() == max_rank) {
        fail(ErrorCode::invalid_argument, "{}: it has more than {} axes; reshape it", path_,
             max_rank);
      }
      shape.push_back(extent);
      at = static_cast<std::size_t>(end - rest.data());
    }
    return shape;
  }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorCode::invalid_argument, "{}: its header is damaged; write it again with numpy.save",
         path_);
  }

  // The last, since a record's field may have the same name.
  std::string_view after(std::string_view key) const {
    std::size_t at = text_.rfind(fmt::format("'{}':", key));
    if (at == text_.npos) at = text_.rfind(fmt::format("\"{}\":", key));
    if (at != text_.npos) at = text_.find_first_not_of(' ', at + key.size() + 3);
    if (at == text_.npos) refuse();
    return text_.substr(at);
  }

  const std::string& path_;
  std::string_view text_;
};

void require_type(const std::string& path, std::string_view description, Item item) {
  const std::string_view code = description.substr(
      std::min<std::size_t>(description.find_first_not_of("<>|="), description.size()));
  const bool is_raw =
      description.empty() || code == fmt::format("V{}", item.bytes()) || code == "f1";
  if (code == code_of(item) || (kind_of(item) == 0 && is_raw)) return;
  const bool is_converted = kind_of(item) == 0 && item.struct_size == 0;
  fail(ErrorCode::invalid_argument,
       "{}: it holds {:?}, and its parameter takes {}; {}save it after {}('{}')", path,
       description.empty() ? "records" : description,
       item.struct_size != 0 ? fmt::format("structs of {} bytes", item.struct_size)
                             : ir::to_string(item.type),
       is_converted ? "convert it to that, as with ml_dtypes, and " : "",
       kind_of(item) != 0 ? "astype" : "view", code_of(item));
}

std::string in_row_major(std::string_view columns, const Dims& shape, u64 item_bytes) {
  std::string rows;
  for (u64 position = 0; position < columns.size() / item_bytes; ++position) {
    u64 from = 0;
    for (u64 axis = shape.size(), rest = position; axis-- > 0; rest /= shape[axis]) {
      from = from * shape[axis] + rest % shape[axis];
    }
    rows += columns.substr(from * item_bytes, item_bytes);
  }
  return rows;
}

}  // namespace

HostArray read_npy(const std::string& path, Item item) {
  std::string file = runtime::read_file(path, ErrorCode::invalid_argument, UINT64_MAX);
  if (file.size() < 12 || !file.starts_with(magic) || file[6] < 1 || file[6] > 3) {
    fail(ErrorCode::invalid_argument, "{}: it is no .npy file{}; write one array with numpy.save",
         path, file.starts_with("PK") ? ", but an archive" : "");
  }
  const std::size_t start = file[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t at = start; at-- > 8;) length = length << 8 | static_cast<u8>(file[at]);
  const std::string text = file.substr(start, length);
  const Header header(path, text);
  const std::string_view description = header.description();
  require_type(path, description, item);
  if (header.has_big_endian_field()) {
    fail(ErrorCode::invalid_argument,
         "{}: its records have big-endian fields; save it after "
         "astype(array.dtype.newbyteorder('<'))",
         path);
  }

  HostArray array{header.shape(), std::move(file.erase(0, start + length))};
  double bytes = item.bytes();
  for (const u64 extent : array.shape) bytes *= static_cast<double>(extent);
  if (bytes != static_cast<double>(array.bytes.size())) {
    fail(ErrorCode::invalid_argument, "{}: its shape needs {:.0f} bytes of data, and it has {}; {}",
         path, bytes, array.bytes.size(),
         description.empty()
             ? fmt::format("its records must have {} bytes, with any padding", item.bytes())
             : "was it cut short?");
  }
  if (description.starts_with('>') && item.struct_size == 0) {
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += item.bytes())
      std::reverse(at, at + item.bytes());
  }
  if (header.is_column_major()) array.bytes = in_row_major(array.bytes, array.shape, item.bytes());
  return array;
}

void write_npy(const std::string& path, Item item, const HostArray& array) {
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", code_of(item),
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  header.resize(ir::round_up(10 + header.size() + 1, 64) - 10, ' ');
  header.back() = '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                               static_cast<char>(header.size() / 256)};
  runtime::write_file(
      path, std::string(magic).append(version_and_length.data(), 4) + header + array.bytes,
      ErrorCode::invalid_argument);
}

}  // namespace cubist::cli
