#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/strings/str_join.h>

#include "reel/core/base/fail.h"

// The kinds of flag, and how the text of each is checked.
namespace reel::cli {

inline constexpr std::uint64_t kMostInt = std::numeric_limits<int>::max();
inline constexpr double kMostReal = 1e9;

template <typename Number>
std::string range_fault(const std::string& text, Number& value, Number least, Number most) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == '\0' && value >= least && value <= most) return "";
  return internal::to_text(text, " is not a ", std::is_integral_v<Number> ? "whole " : "",
                           "number from ", least, " to ", most);
}

// Adds flags to a command, under one heading of its help.
class Section {
 public:
  Section(CLI::App& command, const char* heading) : command_(command), heading_(heading) {}

  CLI::Option* text(const char* name, auto& value, const char* type, const char* help) {
    const auto check = [](const std::string& given) { return given.empty() ? "it is empty" : ""; };
    return add(name, value, type, help)->check(check);
  }

  CLI::Option* list(const char* name, std::vector<std::string>& values, const char* help) {
    return text(name, values, "A,B", help)->delimiter(',')->allow_extra_args(false);
  }

  CLI::Option* whole(const char* name, auto& value, std::uint64_t least, std::uint64_t most,
                     const char* help) {
    const auto check = [=](std::string& given) {
      std::uint64_t number = 0;
      std::string fault = range_fault(given, number, least, most);
      given = std::to_string(number);  // Left to itself, the parser would read 010 as octal.
      return fault;
    };
    return add(name, value, "N", help)->transform(CLI::Validator(check, ""));
  }

  CLI::Option* real(const char* name, auto& value, double least, double most, const char* help) {
    return add(name, value, "X", help)->check([=](const std::string& given) {
      double number = 0;
      return range_fault(given, number, least, most);
    });
  }

  CLI::Option* choice(const char* name, std::string& value, const std::vector<std::string>& names,
                      const char* help) {
    return add(name, value, absl::StrJoin(names, "|"), help)->check(CLI::IsMember(names));
  }

  CLI::Option* on(const char* name, auto&& value, const char* help) {
    return listed(command_.add_flag(name, value, help), " ");
  }

  // For a value that is made from the flag's text.
  CLI::Option* parsed(const char* name, const char* type, const char* help,
                      const std::function<void(const std::string&)>& take) {
    return listed(command_.add_option_function(name, take, help), type);
  }

  // NAME=VALUE, once for each name. `convert` makes a value from its text.
  CLI::Option* named(const char* name, auto& values, const char* type, const char* help,
                     auto convert) {
    const auto take = [=, &values](const std::vector<std::string>& all) {
      for (const std::string& given : all) {
        const std::size_t mark = given.find('=');
        if (mark == 0 || mark >= given.size() - 1)
          throw CLI::ValidationError(name, internal::to_text(given, " is not ", type));
        if (!values.emplace(given.substr(0, mark), convert(given.substr(mark + 1))).second)
          throw CLI::ValidationError(name, given.substr(0, mark) + " is given twice");
      }
    };
    return listed(command_.add_option_function<std::vector<std::string>>(name, take, help), type)
        ->allow_extra_args(false);
  }

 private:
  CLI::Option* add(const char* name, auto& value, const std::string& type, const char* help) {
    return listed(command_.add_option(name, value, help), type);
  }

  CLI::Option* listed(CLI::Option* option, const std::string& type) {
    return option->option_text(type)->group(heading_);
  }

  CLI::App& command_;
  const char* heading_;
};

}  // namespace reel::cli
