#include "reel/core/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace reel::internal {
namespace {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

class MappedStream final : public std::istream {
 public:
  explicit MappedStream(int descriptor) : std::istream(nullptr), file_(descriptor) {
    rdbuf(&file_);
  }

 private:
  MappedFile file_;
};

}  // namespace

MappedFile::MappedFile(int descriptor) {
  struct stat status = {};
  fstat(descriptor, &status);
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) {
    fail(errno == ENOMEM ? ErrorKind::kOutOfMemory : ErrorKind::kFile, "cannot map ", size,
         " bytes into memory: ", std::generic_category().message(errno));
  }
  mapping_.reset(start, [size](void* mapped) { munmap(mapped, size); });
  char* const bytes = static_cast<char*>(start);
  setg(bytes, bytes, bytes + size);
}

MappedFile::pos_type MappedFile::seekoff(off_type offset, std::ios::seekdir from,
                                         std::ios::openmode mode) {
  const char* base = from == std::ios::beg ? eback() : (from == std::ios::cur ? gptr() : egptr());
  return seekpos(base - eback() + offset, mode);
}

MappedFile::pos_type MappedFile::seekpos(pos_type position, std::ios::openmode /*mode*/) {
  if (position < 0 || position > egptr() - eback()) return -1;
  setg(eback(), eback() + static_cast<off_type>(position), egptr());
  return position;
}

std::unique_ptr<std::istream> open_or_map(const std::filesystem::path& path,
                                          std::uintmax_t least_mapped) {
  auto stream = std::make_unique<std::ifstream>(open_file(path));
  std::error_code is_no_file;
  if (std::filesystem::file_size(path, is_no_file) < least_mapped || is_no_file) return stream;
  const OpenFile file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) fail_errno(path, "cannot read");
  return in_file(path, [&] { return std::make_unique<MappedStream>(fileno(file.get())); });
}

std::unique_ptr<MappedFile> map_temporary(const std::function<void(const WriteBytes&)>& produce) {
  const char* chosen = std::getenv("TMPDIR");
  // Unlike /tmp, this folder is on a disk on every system.
  const std::filesystem::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  const auto require = [&](bool holds) {
    if (!holds)
      fail_errno(folder, "cannot keep a converted array here; set TMPDIR to another folder");
  };
  std::string name = folder / "reel-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  require(descriptor >= 0);
  unlink(name.c_str());
  const OpenFile file(fdopen(descriptor, "w"), std::fclose);
  require(file != nullptr);
  produce([&](std::string_view bytes) {
    require(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size());
  });
  require(std::fflush(file.get()) == 0);
  return std::make_unique<MappedFile>(descriptor);
}

}  // namespace reel::internal
