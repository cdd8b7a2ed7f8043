#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

// Checked access to JSON from files. Each failure is a kFile error that says what was expected, and
// to which the caller adds where.
namespace reel::internal {

using Json = nlohmann::json;

// Refuses a key that an object has twice, and nesting deeper than any of Reel's formats.
Json parse_json(std::string_view text);

// Parses a regular file, and refuses at once one of over `most_bytes`. Errors have its path.
Json read_json_file(const std::filesystem::path& path, std::int64_t most_bytes);

// Empties a parsed document without allocating. Its own destructor allocates, and so would abort
// the program if memory had run out.
void dismantle(Json& value);

// A short rendering of a value, for an error message.
std::string excerpt(const Json& value);

// A JSON string, quotes included. Throws if `text` is not UTF-8.
std::string json_string(std::string_view text);

// JSON on one line, or indented. A byte of a string that is not UTF-8 becomes U+FFFD.
std::string json_text(const Json& value, int indent = -1);

// Throws if `object` has any other member.
void expect_only(const Json& object, std::initializer_list<std::string_view> keys);

// Throws unless its "version" is from 1 to `newest`.
void expect_version(const Json& object, int newest);

const Json& member(const Json& object, const char* key);
const Json::array_t& as_array(const Json& value, std::string_view role);
const Json::object_t& as_object(const Json& value, std::string_view role);
const std::string& as_string(const Json& value, std::string_view role);
bool as_bool(const Json& value, std::string_view role);
std::int64_t as_integer(const Json& value, std::string_view role);
std::uint64_t as_unsigned(const Json& value, std::string_view role);
double as_real(const Json& value, std::string_view role);
std::vector<std::int64_t> as_integers(const Json& value, std::string_view role);

[[noreturn]] void fail_expected(const Json& value, std::string_view role,
                                std::string_view expected);

}  // namespace reel::internal
