// Scattered reads of fixed-width records. See src/native/files.ts.
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "binding.h"

namespace recloom {
namespace {

constexpr size_t kReadsPerTask = 1024;

struct Request {
  int32_t descriptor;
  int32_t record;
};

struct Reads {
  Span<Request> requests;
  size_t bytes;  // of one record
  char* buffer;  // [requests, bytes]

  explicit Reads(const Args& args) : requests(args.structs<Request>("requests")) {
    const size_t words = args.integer("words", 1);
    bytes = words * sizeof(int32_t);
    buffer = reinterpret_cast<char*>(args.ints("buffer", requests.size * words).data);
  }

  off_t offsetOf(size_t i) const { return static_cast<off_t>(requests[i].record) * bytes; }

  // Reads a record if the page cache holds it. If not, asks the disk for it without waiting.
  bool tryCached([[maybe_unused]] size_t i) const {
#if defined(RWF_NOWAIT)
    const int descriptor = requests[i].descriptor;
    const iovec into{buffer + i * bytes, bytes};
    if (preadv2(descriptor, &into, 1, offsetOf(i), RWF_NOWAIT) == static_cast<ssize_t>(bytes)) return true;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
    posix_fadvise(descriptor, offsetOf(i), bytes, POSIX_FADV_WILLNEED);
#endif
    return false;
  }

  void readWhole(size_t i) const {
    for (size_t filled = 0; filled < bytes;) {
      const ssize_t got =
          pread(requests[i].descriptor, buffer + i * bytes + filled, bytes - filled, offsetOf(i) + filled);
      if (got == 0) throw std::runtime_error("the file ends too soon");
      if (got < 0 && errno != EINTR) throw std::runtime_error(std::strerror(errno));
      if (got > 0) filled += got;
    }
  }

  // Asks for all the uncached records before it waits for any, so that the disk works on them at once.
  void run(size_t begin, size_t end) const {
    std::vector<size_t> uncached;
    for (size_t i = begin; i < end; i++) {
      if (!tryCached(i)) uncached.push_back(i);
    }
    for (const size_t i : uncached) readWhole(i);
  }
};

double readScattered(Backend& backend, const Args& args) {
  const Reads reads(args);
  backend.pool.split(reads.requests.size, kReadsPerTask, [&](size_t begin, size_t end) { reads.run(begin, end); });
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
  void Execute() override { reads_.run(0, reads_.requests.size); }
  void OnOK() override { promise.Resolve(Env().Undefined()); }
  void OnError(const Napi::Error& error) override { promise.Reject(error.Value()); }

  Reads reads_;
  Napi::ObjectReference requests_, buffer_;  // Keep the arrays alive.
};

}  // namespace

Napi::Value readScatteredLater(const Napi::CallbackInfo& info) {
  auto* reads = new BackgroundReads(info.Env(), Args(info[0]));  // It deletes itself when done.
  reads->Queue();
  return reads->promise.Promise();
}

const std::vector<Kernel> fileKernels{{"readScattered", readScattered}};

}  // namespace recloom
