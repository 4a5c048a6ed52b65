#include "base/secret_json.h"

#include <array>
#include <boost/json/src.hpp>  // The whole library, so in no other file.
#include <cstddef>

#include "base/secret_bytes.h"

namespace stampede {
namespace {

namespace json = boost::json;

// Boost.JSON takes all its memory from a resource, whereas nlohmann's lexer keeps its own copy.
class WipingResource final : public boost::container::pmr::memory_resource {
  void* do_allocate(size_t size, size_t /*alignment*/) override {
    return WipingAllocator<std::byte>().allocate(size);
  }
  void do_deallocate(void* memory, size_t size, size_t /*alignment*/) override {
    WipingAllocator<std::byte>().deallocate(static_cast<std::byte*>(memory), size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

[[gnu::noinline]] json::value ParseOnStack(std::string_view text, JsonDialect dialect) {
  static WipingResource& wiping = *new WipingResource;
  // A tree mostly takes under four times its text, and so one allocation.
  const json::storage_ptr memory =
      json::make_shared_resource<json::monotonic_resource>(4 * text.size(), &wiping);
  json::parse_options options;
  options.allow_comments = options.allow_trailing_commas = dialect == JsonDialect::kOfFiles;
  json::parser parser(&wiping, options);
  parser.reset(memory);
  boost::system::error_code error;
  parser.write(text.data(), text.size(), error);
  return error ? json::value() : parser.release();
}

[[gnu::noinline]] void WipeStack() {
  std::array<char, 64 << 10> below;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  Wipe(below.data(), below.size());
}

}  // namespace

json::value ParseSecretJson(std::string_view text, JsonDialect dialect) {
  json::value value = ParseOnStack(text, dialect);
  // A string with an escape passes through a buffer there.
  if (text.find('\\') != std::string_view::npos) WipeStack();
  return value;
}

const json::value* Member(const json::value& object, std::string_view name) {
  const json::value* member = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return member != nullptr && !member->is_null() ? member : nullptr;
}

std::string_view TextOf(const json::value* value) {
  if (value == nullptr || !value->is_string()) return {};
  return {value->get_string().data(), value->get_string().size()};
}

}  // namespace stampede
