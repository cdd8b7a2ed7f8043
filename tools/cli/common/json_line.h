#pragma once

#include <string>
#include <string_view>

#include "reel/core/base/fail.h"
#include "reel/core/base/files/json.h"

namespace reel::cli {

// A JSON object on one line, with its members in the order that they were added.
class JsonLine {
 public:
  // `value` is a number, or JSON already.
  JsonLine& add(std::string_view name, const auto& value) {
    members_ +=
        internal::to_text(members_.empty() ? "" : ", ", internal::json_string(name), ": ", value);
    return *this;
  }

  std::string text() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

}  // namespace reel::cli
