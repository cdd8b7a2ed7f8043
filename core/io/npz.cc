#include "reel/core/io/npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <tuple>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/io/binary.h"
#include "reel/core/io/npy.h"

// The format: a zip archive of .npy files, whose names are only ever keys here, and never paths.
namespace reel {
namespace {

using namespace internal;
using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

constexpr std::string_view kSuffix = ".npy";
constexpr std::int64_t kUsualExpansion = 100;
constexpr std::int64_t kAlwaysAllowed = 256 << 20;
constexpr std::uint64_t kMostDeflated = 1032;  // Deflate can shrink nothing by more.
constexpr std::size_t kZipChunk = 1 << 16;

// One member of an archive, unpacked as it is read.
class Member final : std::streambuf, public std::istream {
 public:
  Member(zip_t* archive, zip_uint64_t index)
      : std::istream(this), file_(zip_fopen_index(archive, index, 0), zip_fclose) {
    if (!file_) refuse(zip_strerror(archive));
    exceptions(std::ios::badbit);
  }

 private:
  std::streambuf::int_type underflow() override {
    const zip_int64_t count = zip_fread(file_.get(), chunk_.data(), chunk_.size());
    if (count < 0) refuse("it is damaged: ", zip_file_strerror(file_.get()));
    setg(chunk_.data(), chunk_.data(), chunk_.data() + count);
    return count > 0 ? static_cast<unsigned char>(chunk_[0]) : EOF;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  std::array<char, 4096> chunk_;
};

Archive open_archive(const std::filesystem::path& path) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  refuse("not a .npz file, or cut short: ", cause);
}

// The members by the names of their arrays. Together they must fit in the file, so that no two
// share their bytes.
std::map<std::string, zip_stat_t> list_members(zip_t* archive, std::uint64_t packed_room,
                                               std::int64_t limit) {
  std::map<std::string, zip_stat_t> members;
  auto room = static_cast<std::uint64_t>(std::max<std::int64_t>(limit, 0));
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive, i, 0, &member) != 0) refuse(zip_strerror(archive));
    const std::string name = member.name;
    if (name.ends_with('/')) continue;
    if (!name.ends_with(kSuffix)) refuse("its member ", excerpt(name), " is not a .npy file");
    if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)
      refuse("its member ", excerpt(name), " is compressed in a way that NumPy does not use");
    const std::uint64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kMostDeflated;
    if (member.comp_size > packed_room || member.size > member.comp_size * ratio)
      refuse("its member ", excerpt(name), " claims more bytes than the file can hold");
    if (member.size > room) {
      refuse("its arrays unpack to over ", limit, " bytes; if that is right, raise max_bytes");
    }
    packed_room -= member.comp_size;
    room -= member.size;
    if (!members.emplace(name.substr(0, name.size() - kSuffix.size()), member).second)
      refuse("it has two members ", excerpt(name));
  }
  return members;
}

TensorMap read_archive(const std::filesystem::path& path, const NpzOptions& options) {
  const Archive archive = open_archive(path);
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
  const auto members =
      list_members(archive.get(), size,
                   options.max_bytes.value_or(std::max(size * kUsualExpansion, kAlwaysAllowed)));
  const auto for_each_member = [&](const auto& visit) {
    for (const auto& named : members) {
      with_context([&] { return "array " + excerpt(named.first); },
                   [&] {
                     Member member(archive.get(), named.second.index);
                     visit(named.first, member, static_cast<std::int64_t>(named.second.size));
                   });
    }
  };
  for_each_member([](const std::string&, Member& member, std::int64_t bytes) {
    check_npy_header(member, bytes);
  });
  TensorMap tensors;
  for_each_member([&](const std::string& name, Member& member, std::int64_t bytes) {
    tensors[name] = read_npy(member, bytes);
    // The library compares the checksum once it has reached the end.
    if (member.peek() != EOF) refuse("it is damaged: it is longer than it claims");
  });
  return tensors;
}

// Packs the tensors into `buffer`.
void write_archive(const TensorMap& tensors, zip_source_t* buffer) {
  Archive archive(zip_open_from_source(buffer, ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::bad_alloc();
  zip_source_keep(buffer);
  const auto require = [&](bool holds) {
    if (!holds) fail(ErrorKind::kInvalidArgument, "save_npz: ", zip_strerror(archive.get()));
  };
  zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  std::deque<std::string> files;
  for (const auto& [name, tensor] : tensors) {
    if (name.find('\0') != std::string::npos)
      fail(ErrorKind::kInvalidArgument, "save_npz: the name ", excerpt(name), " has a zero byte");
    std::string& bytes = files.emplace_back();
    write_npy(tensor, "save_npz", [&](std::string_view part) { bytes += part; });
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index =
        zip_file_add(archive.get(), to_text(name, kSuffix).c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  require(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // zip_close has freed it.
}

}  // namespace

void save_npz(const TensorMap& tensors, const std::filesystem::path& path) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> buffer(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  write_archive(tensors, buffer.get());
  if (zip_source_open(buffer.get()) != 0) throw std::bad_alloc();
  write_file(path, [&](const WriteBytes& write) {
    std::string chunk(kZipChunk, '\0');
    for (zip_int64_t count = 0;
         (count = zip_source_read(buffer.get(), chunk.data(), kZipChunk)) > 0;)
      write({chunk.data(), static_cast<std::size_t>(count)});
  });
}

TensorMap load_npz(const std::filesystem::path& path, const NpzOptions& options) {
  std::ifstream file = open_file(path);
  return in_file(path, [&] {
    bytes_left(file);  // Refuses a pipe.
    return read_archive(path, options);
  });
}

}  // namespace reel
