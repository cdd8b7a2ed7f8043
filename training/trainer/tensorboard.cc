#include "reel/training/trainer/tensorboard.h"

#include <array>
#include <bit>

#include <absl/crc/crc32c.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include "reel/core/base/files/file.h"

// An event file is a list of TFRecords, each with one `Event` of TensorFlow's event.proto. The few
// fields that are needed are encoded here, which keeps protobuf out of the library.
namespace reel {
namespace {

using namespace internal;

enum class Wire : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// The numbers of the fields, by the message that has them.
constexpr int kEventTime = 1, kEventStep = 2, kEventVersion = 3, kEventSummary = 5, kEventLog = 7;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1, kValueNumber = 2;
constexpr int kLogStatus = 1, kStatusStart = 1;

template <typename T>
std::string little_endian(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(int number, Wire wire, std::string_view bytes) {
  return varint(number << 3 | static_cast<int>(wire)) +
         (wire == Wire::kBytes ? varint(bytes.size()) : "") + std::string(bytes);
}

// `bytes`, and then their CRC-32C, masked as TFRecords have it.
std::string with_checksum(const std::string& bytes) {
  constexpr std::uint32_t kMask = 0xA282EAD8;
  const auto crc = static_cast<std::uint32_t>(absl::ComputeCrc32c(bytes));
  return bytes + little_endian(std::rotr(crc, 15) + kMask);
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder, std::int64_t first_step) {
  make_folder(folder);
  // TensorBoard reads a folder's files in the order of their names.
  constexpr std::int64_t kBillion = 1'000'000'000;
  const std::int64_t now = absl::GetCurrentTimeNanos();
  path_ = folder / absl::StrFormat("events.out.tfevents.%d.%09d", now / kBillion, now % kBillion);
  file_.open(path_, std::ios::binary | std::ios::app);
  add_event(0, field(kEventVersion, Wire::kBytes, "brain.Event:2"));
  add_event(first_step,
            field(kEventLog, Wire::kBytes, field(kLogStatus, Wire::kVarint, varint(kStatusStart))));
  flush();
}

void TensorBoardWriter::add_scalar(std::string_view tag, double value, std::int64_t step) {
  const std::string point =
      field(kValueTag, Wire::kBytes, tag) +
      field(kValueNumber, Wire::kFixed32, little_endian(static_cast<float>(value)));
  add_event(step, field(kEventSummary, Wire::kBytes, field(kSummaryValue, Wire::kBytes, point)));
}

void TensorBoardWriter::flush() {
  if (!file_.flush()) fail_errno(path_, "cannot write");
}

void TensorBoardWriter::add_event(std::int64_t step, const std::string& fields) {
  const double seconds = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  const std::string event = field(kEventTime, Wire::kFixed64, little_endian(seconds)) +
                            field(kEventStep, Wire::kVarint, varint(step)) + fields;
  file_ << with_checksum(little_endian(std::uint64_t{event.size()})) << with_checksum(event);
  if (!file_) fail_errno(path_, "cannot write");
}

}  // namespace reel
