// MPI's non-blocking collectives over typed arrays. See src/cluster/binding.ts.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <napi.h>
#include <sched.h>

#include <chrono>
#include <climits>
#include <condition_variable>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Info = const Napi::CallbackInfo&;

// Ranks that are in step arrive within kSpin of each other. A longer wait sleeps, to leave the core to other threads,
// each time for a small part of what it has waited so far.
constexpr auto kSpin = 100us;
constexpr int kSleepDivisor = 32;
constexpr Clock::duration kMaxSleep = 500us;
constexpr auto kProgressInterval = 100us;
constexpr int kFirstRank = 0;
constexpr int kAlarmTag = 0;

void require(bool holds, const char* what) {
  if (!holds) throw std::out_of_range(std::string("MPI argument out of range: ") + what);
}

void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw std::runtime_error(std::string(text, length));
}

// Each rank's part of an array, in elements.
struct Parts {
  std::vector<int> counts;
  std::vector<int> starts;
};

// Keeps alive what MPI may use until a transfer is over.
struct Transfer {
  MPI_Request request = MPI_REQUEST_NULL;
  std::vector<Napi::ObjectReference> arrays;
  Parts sent;
  Parts received;
};

struct World {
  int rank = 0, size = 0, lastNumber = 0;
  // An alarm tells the other ranks of a failure. Alarms have their own communicator, which works whatever state the
  // collectives are in.
  MPI_Comm data = MPI_COMM_NULL, alarms = MPI_COMM_NULL;
  bool allowsThreads = false, isOver = false;
  std::map<int, Transfer> transfers;
  std::string alarm;
  std::mutex mutex;
  std::condition_variable posted;
};
// Never destroyed: after a failure, transfers are still under way when the process exits.
World& world = *new World;

std::unique_lock<std::mutex> enter() {
  require(world.size > 0 && !world.isOver, "MPI is not running");
  return std::unique_lock(world.mutex);
}

// Counts are of elements, not of bytes, so an int holds those of 8 GiB and more.
struct Array {
  void* data;
  int length;
  MPI_Datatype type;
};

MPI_Datatype datatypeOf(napi_typedarray_type type) {
  if (type == napi_int32_array) return MPI_INT32_T;
  return type == napi_float32_array ? MPI_FLOAT : MPI_DOUBLE;
}

// Keeps a typed array alive for the transfer.
Array hold(Transfer& transfer, Napi::Value value) {
  napi_typedarray_type type;
  size_t length = 0;
  void* data = nullptr;
  require(napi_get_typedarray_info(value.Env(), value, &type, &length, &data, nullptr, nullptr) == napi_ok,
          "not a typed array");
  require(type == napi_int32_array || type == napi_float32_array || type == napi_float64_array, "an array's type");
  require(length <= INT_MAX, "an array has 2^31 elements or more");
  transfer.arrays.push_back(Napi::Persistent(value.As<Napi::Object>()));
  // MPI refuses a null buffer, and two that are the same, even if they are empty.
  static double spare[4];
  return {length ? data : &spare[transfer.arrays.size()], static_cast<int>(length), datatypeOf(type)};
}

// Each rank's part follows the one before.
Parts partsOf(Napi::Value value, const Array& array) {
  require(value.IsTypedArray() && value.As<Napi::TypedArray>().TypedArrayType() == napi_int32_array, "counts");
  const auto counts = value.As<Napi::Int32Array>();
  require(counts.ElementLength() == static_cast<size_t>(world.size), "counts");
  Parts parts;
  int start = 0;
  for (int rank = 0; rank < world.size; rank++) {
    require(counts[rank] >= 0 && counts[rank] <= array.length - start, "counts");
    parts.counts.push_back(counts[rank]);
    parts.starts.push_back(start);
    start += counts[rank];
  }
  return parts;
}

// Starts a transfer, and returns the number by which `wait` knows it.
template <class Start>
Napi::Value begin(Info info, Start start) {
  const auto lock = enter();
  Transfer transfer;
  check(start(transfer));
  world.lastNumber = world.lastNumber % INT_MAX + 1;
  world.transfers.emplace(world.lastNumber, std::move(transfer));
  world.posted.notify_one();
  return Napi::Number::New(info.Env(), world.lastNumber);
}

Napi::Value allReduce(Info info) {
  return begin(info, [&](Transfer& transfer) {
    const Array send = hold(transfer, info[0]), receive = hold(transfer, info[1]);
    require(send.type == receive.type && send.length == receive.length && send.data != receive.data, "receive");
    const MPI_Op op = info[2].As<Napi::String>().Utf8Value() == "max" ? MPI_MAX : MPI_SUM;
    return MPI_Iallreduce(send.data, receive.data, send.length, send.type, op, world.data, &transfer.request);
  });
}

Napi::Value allToAll(Info info) {
  return begin(info, [&](Transfer& transfer) {
    const Array send = hold(transfer, info[0]), receive = hold(transfer, info[2]);
    transfer.sent = partsOf(info[1], send);
    transfer.received = partsOf(info[3], receive);
    require(send.type == receive.type && transfer.sent.counts[world.rank] == transfer.received.counts[world.rank],
            "receive");
    return MPI_Ialltoallv(send.data, transfer.sent.counts.data(), transfer.sent.starts.data(), send.type, receive.data,
                          transfer.received.counts.data(), transfer.received.starts.data(), send.type, world.data,
                          &transfer.request);
  });
}

Napi::Value allGather(Info info) {
  return begin(info, [&](Transfer& transfer) {
    const Array send = hold(transfer, info[0]), receive = hold(transfer, info[1]);
    transfer.received = partsOf(info[2], receive);
    require(send.type == receive.type && send.length == transfer.received.counts[world.rank], "send");
    return MPI_Iallgatherv(send.data, send.length, send.type, receive.data, transfer.received.counts.data(),
                           transfer.received.starts.data(), send.type, world.data, &transfer.request);
  });
}

Napi::Value broadcast(Info info) {
  return begin(info, [&](Transfer& transfer) {
    const Array values = hold(transfer, info[0]);
    return MPI_Ibcast(values.data, values.length, values.type, kFirstRank, world.data, &transfer.request);
  });
}

Napi::Value barrier(Info info) {
  const bool afterAlarm = info[0].ToBoolean();
  return begin(info, [&](Transfer& transfer) {
    return MPI_Ibarrier(afterAlarm ? world.alarms : world.data, &transfer.request);
  });
}

bool isDone(int number) {
  const auto lock = enter();
  const auto found = world.transfers.find(number);
  int done = found == world.transfers.end();
  if (!done) check(MPI_Test(&found->second.request, &done, MPI_STATUS_IGNORE));
  if (done) world.transfers.erase(number);
  return done;
}

Napi::Value wait(Info info) {
  const int number = info[0].As<Napi::Number>();
  const std::chrono::duration<double, std::milli> timeout(info[1].As<Napi::Number>().DoubleValue());
  for (const auto began = Clock::now(); !isDone(number);) {
    const auto waited = Clock::now() - began;
    if (waited >= timeout) return Napi::Boolean::New(info.Env(), false);
    if (waited > kSpin) std::this_thread::sleep_for(std::min(waited / kSleepDivisor, kMaxSleep));
  }
  return Napi::Boolean::New(info.Env(), true);
}

// MPI moves data only while it is being called.
void progressInBackground(Info) {
  if (!world.allowsThreads) return;
  std::thread([] {
    for (;; std::this_thread::sleep_for(kProgressInterval)) {
      std::unique_lock lock(world.mutex);
      world.posted.wait(lock, [] { return !world.transfers.empty() && !world.isOver; });
      int done;
      for (const auto& entry : world.transfers) MPI_Request_get_status(entry.second.request, &done, MPI_STATUS_IGNORE);
    }
  }).detach();
}

void raiseAlarm(Info info) {
  const auto lock = enter();
  require(world.alarm.empty(), "a second alarm");
  world.alarm = info[0].As<Napi::String>();
  for (int rank = 0; rank < world.size; rank++) {
    if (rank == world.rank) continue;
    MPI_Request request;
    check(MPI_Isend(world.alarm.data(), world.alarm.size(), MPI_CHAR, rank, kAlarmTag, world.alarms, &request));
    check(MPI_Request_free(&request));
  }
}

Napi::Value takeAlarm(Info info) {
  const auto lock = enter();
  MPI_Status status;
  int found = 0, length = 0;
  check(MPI_Iprobe(MPI_ANY_SOURCE, kAlarmTag, world.alarms, &found, &status));
  if (!found) return info.Env().Undefined();
  check(MPI_Get_count(&status, MPI_CHAR, &length));
  std::string text(length, '\0');
  check(MPI_Recv(text.data(), length, MPI_CHAR, status.MPI_SOURCE, kAlarmTag, world.alarms, MPI_STATUS_IGNORE));
  return Napi::String::New(info.Env(), text);
}

Napi::Value library(Info info) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  check(MPI_Get_library_version(text, &length));
  return Napi::String::New(info.Env(), text);
}

Napi::Value start(Info info) {
  require(world.size == 0, "MPI has been started before");
  int level = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
  world.allowsThreads = level >= MPI_THREAD_SERIALIZED;
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  check(MPI_Comm_dup(MPI_COMM_WORLD, &world.data));
  check(MPI_Comm_dup(MPI_COMM_WORLD, &world.alarms));
  check(MPI_Comm_rank(world.data, &world.rank));
  check(MPI_Comm_size(world.data, &world.size));
  auto place = Napi::Object::New(info.Env());
  place["rank"] = world.rank;
  place["size"] = world.size;
  return place;
}

void finish(Info) {
  const auto lock = enter();
  world.isOver = true;
  check(MPI_Finalize());
}

void abortAll(Info info) {
  const auto lock = enter();
  MPI_Abort(MPI_COMM_WORLD, info[0].As<Napi::Number>());
}

// A thread that has ended, or CPUs that its control group forbids, leave things as they were.
void bindThread([[maybe_unused]] Info info) {
#if defined(__linux__)
  cpu_set_t set;
  CPU_ZERO(&set);
  const auto cpus = info[1].As<Napi::Array>();
  for (uint32_t i = 0; i < cpus.Length(); i++) CPU_SET(cpus.Get(i).As<Napi::Number>().Uint32Value(), &set);
  sched_setaffinity(info[0].As<Napi::Number>().Int32Value(), sizeof set, &set);
#endif
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  const auto add = [&](const char* name, auto function) { exports[name] = Napi::Function::New(env, function); };
  add("library", library);
  add("start", start);
  add("finish", finish);
  add("abort", abortAll);
  add("allReduce", allReduce);
  add("allToAll", allToAll);
  add("allGather", allGather);
  add("broadcast", broadcast);
  add("barrier", barrier);
  add("wait", wait);
  add("progressInBackground", progressInBackground);
  add("raiseAlarm", raiseAlarm);
  add("takeAlarm", takeAlarm);
  add("bindThread", bindThread);
  return exports;
}

}  // namespace

NODE_API_MODULE(recloom_mpi, initialize)
