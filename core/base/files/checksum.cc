#include "reel/core/base/files/checksum.h"

#include <absl/strings/str_cat.h>
#include <zlib.h>

namespace reel::internal {

void Checksum::add(std::string_view bytes) {
  // Given a null pointer, zlib would start again.
  if (!bytes.empty())
    value_ = crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string Checksum::text() const { return absl::StrCat(absl::Hex(value_, absl::kZeroPad8)); }

}  // namespace reel::internal
