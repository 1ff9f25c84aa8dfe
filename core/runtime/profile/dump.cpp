#include "runtime/profile/dump.hpp"

#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "runtime/os/files.hpp"

#include <fmt/ranges.h>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {

Dump::Dump(std::filesystem::path folder, const ir::Kernel& traced) : folder_(std::move(folder)) {
  constexpr std::size_t max_name_length = 80;
  std::vector<std::string> words;
  boost::split(words, traced.name, !boost::is_alnum(std::locale::classic()),
               boost::token_compress_on);
  std::erase(words, "");
  const std::string text = ir::print(traced);
  stem_ = fmt::format("{:.{}}-{:016x}", fmt::format("{}", fmt::join(words, "_")), max_name_length,
                      XXH3_64bits(text.data(), text.size()));
  write("ir", text);
}

void Dump::write(std::string_view extension, std::string_view text) const {
  const std::string name = fmt::format("{}.{}", stem_, extension);
  if (folder_.empty()) return fmt::print(stderr, "// {}\n{}\n", name, text);

  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) {
    fail(ErrorCode::invalid_config, "dump: {} cannot be written ({}); name a writable folder",
         folder_.string(), error.message());
  }
  write_file(folder_ / name, text, ErrorCode::invalid_config);
}

}  // namespace cubist::runtime
