// Scattered reads of fixed-width records, and checksums. See src/native/files.ts.
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "binding.h"
#include "crc32c.h"

namespace recloom {
namespace {

struct Reads {
  Span<int32_t> requests;
  size_t count, bytes;
  char* buffer;

  explicit Reads(const Args& args)
      : requests(args.ints("requests")),
        count(requests.size / 2),
        bytes(size_t{4} * args.integer("words", 1)),
        buffer(reinterpret_cast<char*>(args.ints("buffer", count * bytes / 4).data)) {}

  off_t offsetOf(size_t i) const { return static_cast<off_t>(requests[2 * i + 1]) * bytes; }

  // Reads what the page cache holds and asks for the rest, so that the disk works on them all at once.
  bool tryCached([[maybe_unused]] size_t i) const {
#if defined(RWF_NOWAIT)
    const iovec into{buffer + i * bytes, bytes};
    if (preadv2(requests[2 * i], &into, 1, offsetOf(i), RWF_NOWAIT) == static_cast<ssize_t>(bytes)) return true;
    posix_fadvise(requests[2 * i], 0, 0, POSIX_FADV_RANDOM);
    posix_fadvise(requests[2 * i], offsetOf(i), bytes, POSIX_FADV_WILLNEED);
#endif
    return false;
  }

  void run(size_t begin, size_t end) const {
    std::vector<size_t> pending;
    for (size_t i = begin; i < end; i++) {
      if (!tryCached(i)) pending.push_back(i);
    }
    for (const size_t i : pending) {
      for (size_t filled = 0; filled < bytes;) {
        const ssize_t got = pread(requests[2 * i], buffer + i * bytes + filled, bytes - filled, offsetOf(i) + filled);
        if (got > 0)
          filled += got;
        else if (got == 0 || errno != EINTR)
          throw std::runtime_error(got == 0 ? "the file ends too soon" : std::strerror(errno));
      }
    }
  }
};

double readScattered(Backend& backend, const Args& args) {
  const Reads reads(args);
  backend.pool.split(reads.count, 1024, [&](size_t begin, size_t end) { reads.run(begin, end); });
  return 0;
}

class BackgroundReads : public Napi::AsyncWorker {
 public:
  BackgroundReads(Napi::Env env, const Args& args)
      : AsyncWorker(env),
        promise(Napi::Promise::Deferred::New(env)),
        reads_(args),
        requests_(Napi::Persistent(args.get("requests").As<Napi::Object>())),
        buffer_(Napi::Persistent(args.get("buffer").As<Napi::Object>())) {}
  Napi::Promise::Deferred promise;

 private:
  void Execute() override { reads_.run(0, reads_.count); }
  void OnOK() override { promise.Resolve(Env().Undefined()); }
  void OnError(const Napi::Error& error) override { promise.Reject(error.Value()); }

  Reads reads_;
  Napi::ObjectReference requests_, buffer_;  // Keep the arrays alive.
};

double crc32c(Backend&, const Args& args) {
  const auto bytes = args.array<uint8_t>("bytes");
  return crc32cOf(bytes.data, bytes.size, args.get("previous").As<Napi::Number>().Uint32Value());
}

double mapLargeBlocks(Backend&, const Args&) {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
#endif
  return 0;
}

}  // namespace

Napi::Value readScatteredLater(const Napi::CallbackInfo& info) {
  auto* reads = new BackgroundReads(info.Env(), Args(info[0]));  // It deletes itself when done.
  reads->Queue();
  return reads->promise.Promise();
}

const std::vector<Kernel> fileKernels{
    {"readScattered", readScattered}, {"crc32c", crc32c}, {"mapLargeBlocks", mapLargeBlocks}};

}  // namespace recloom
