#include "reel/core/base/files/json.h"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"

namespace reel::internal {
namespace {

constexpr std::size_t kDeepest = 32;
constexpr std::size_t kLongestExcerpt = 60;

// The run of letters around `index`.
std::string_view word_at(std::string_view text, std::size_t index) {
  std::size_t first = std::min(index, text.size());
  std::size_t end = first;
  while (first > 0 && absl::ascii_isalpha(text[first - 1])) --first;
  while (end < text.size() && absl::ascii_isalpha(text[end])) ++end;
  return text.substr(first, end - first);
}

// Builds a document, and refuses what the library's own builder would let through.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view text, Json& root) : text_(text), next_(&root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& value) override { return add(std::move(value)); }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    const auto [entry, is_new] = open_.back()->emplace(name, nullptr);
    if (!is_new) refuse("the key ", excerpt(name), " appears twice in one object");
    next_ = &*entry;
    return true;
  }

  // `position` counts the bytes that were read, the offending one included.
  bool parse_error(std::size_t position, const std::string& token,
                   const Json::exception& error) override {
    const std::string_view before = text_.substr(0, position - 1);
    const auto line = std::ranges::count(before, '\n') + 1;
    const std::string place =
        to_text(text_.find('\n') == std::string_view::npos ? "" : to_text("line ", line, ", "),
                "column ", before.size() - before.rfind('\n'));
    const std::string_view word = word_at(text_, before.size());
    const bool overflows = dynamic_cast<const Json::out_of_range*>(&error) != nullptr;
    if (double number = 0; overflows || absl::SimpleAtod(word, &number)) {
      refuse((overflows ? std::string_view(token) : word).substr(0, kLongestExcerpt), " at ", place,
             " is not a finite number");
    }
    // The library's message is its own account of the place, the cause, and then raw bytes.
    std::string_view cause = error.what();
    cause = cause.substr(cause.find(": ") + 2);
    refuse("broken JSON at ", place, ": ", cause.substr(0, cause.find("; last read")));
  }

 private:
  bool add(Json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }
  bool open(Json container) {
    if (open_.size() == kDeepest) refuse("JSON is nested over ", kDeepest, " deep");
    add(std::move(container));
    open_.push_back(next_);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  Json* next_;
  std::vector<Json*> open_;
};

}  // namespace

Json parse_json(std::string_view text) {
  // The parser would take a zero byte for the end, and drop whatever follows it.
  if (text.find('\0') != std::string_view::npos)
    refuse("broken JSON: it has a zero byte, so it is not UTF-8 text");
  Json root;
  Builder builder(text, root);
  try {
    Json::sax_parse(text, &builder);
  } catch (...) {
    dismantle(root);
    throw;
  }
  return root;
}

Json read_json_file(const std::filesystem::path& path, std::int64_t most_bytes) {
  std::error_code absent;
  if (std::filesystem::is_other(path, absent)) fail_file(path, "it is not a regular file");
  if (const std::uintmax_t size = std::filesystem::file_size(path, absent);
      !absent && std::cmp_greater(size, most_bytes))
    fail_file(path, "it may have ", most_bytes, " bytes, and it has ", size);
  const std::string text = read_file(path);
  return in_file(path, [&] { return parse_json(text); });
}

void dismantle(Json& value) {
  while (value.is_structured() && !value.empty()) {
    dismantle(value.back());
    value.erase(std::prev(value.end()));
  }
}

std::string excerpt(const Json& value) {
  std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text.size() > kLongestExcerpt ? text.substr(0, kLongestExcerpt) + "..." : text;
}

std::string json_string(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(ErrorKind::kInvalidArgument, "the name ", excerpt(text), " is not UTF-8");
  }
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void fail_expected(const Json& value, std::string_view role, std::string_view expected) {
  refuse(role, " is ", excerpt(value), ", expected ", expected);
}

void expect_version(const Json& object, int newest) {
  const std::int64_t version = as_integer(member(object, "version"), "the version");
  if (version > newest)
    refuse("format version ", version, " is newer than this Reel, which reads up to version ",
           newest);
  if (version < 1) refuse("there is no format version ", version);
}

void expect_only(const Json& object, std::initializer_list<std::string_view> keys) {
  for (const auto& [key, value] : as_object(object, "it")) {
    if (std::ranges::count(keys, key) == 0) refuse("unknown member ", excerpt(key));
  }
}

const Json& member(const Json& object, const char* key) {
  if (!object.is_object()) refuse("expected an object, not ", excerpt(object));
  const auto found = object.find(key);
  if (found == object.end()) refuse('"', key, "\" is missing");
  return *found;
}

const Json::array_t& as_array(const Json& value, std::string_view role) {
  if (!value.is_array()) fail_expected(value, role, "a list");
  return value.get_ref<const Json::array_t&>();
}

const Json::object_t& as_object(const Json& value, std::string_view role) {
  if (!value.is_object()) fail_expected(value, role, "an object");
  return value.get_ref<const Json::object_t&>();
}

const std::string& as_string(const Json& value, std::string_view role) {
  if (!value.is_string()) fail_expected(value, role, "a string");
  return value.get_ref<const std::string&>();
}

bool as_bool(const Json& value, std::string_view role) {
  if (!value.is_boolean()) fail_expected(value, role, "true or false");
  return value.get<bool>();
}

std::int64_t as_integer(const Json& value, std::string_view role) {
  const bool too_large = value.is_number_unsigned() &&
                         value.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max();
  if (!value.is_number_integer() || too_large) fail_expected(value, role, "a 64-bit integer");
  return value.get<std::int64_t>();
}

std::uint64_t as_unsigned(const Json& value, std::string_view role) {
  if (!value.is_number_unsigned()) fail_expected(value, role, "an integer of 0 or more");
  return value.get<std::uint64_t>();
}

double as_real(const Json& value, std::string_view role) {
  if (!value.is_number()) fail_expected(value, role, "a number");
  return value.get<double>();
}

std::vector<std::int64_t> as_integers(const Json& value, std::string_view role) {
  return map_each(as_array(value, role),
                  [&](const Json& entry) { return as_integer(entry, role); });
}

}  // namespace reel::internal
