#include "thread_pool.h"

#include <chrono>
#include <utility>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace recloom {
namespace {

// Long enough to bridge the gap between two kernels of a step, short enough to leave a core to the reader.
constexpr auto kSpin = std::chrono::microseconds(200);

// Optimizer slots decay towards zero, and x86 is many times slower on subnormal floats.
struct FlushSubnormals {
#if defined(__x86_64__)
  static constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;
  const unsigned saved = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(saved | kFlushToZero | kDenormalsAreZero); }
  ~FlushSubnormals() { _mm_setcsr(saved); }
#endif
};

uint64_t packBounds(uint64_t first, uint64_t end) { return first | end << 32; }

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  try {
    for (int i = 1; i < threads; i++) {
      workers_.emplace_back([this, i] {
        for (unsigned seen = 0; !stopping_;) {
          await(posted_, [&] { return runs_ != seen || stopping_; });
          seen = runs_;
          drain(i);
        }
      });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  wake(posted_);
  for (auto& worker : workers_) worker.join();
}

template <class Ready>
void ThreadPool::await(std::condition_variable& signal, Ready ready) {
  const auto until = std::chrono::steady_clock::now() + kSpin;
  while (std::chrono::steady_clock::now() < until) {
    if (ready()) return;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  signal.wait(lock, ready);
}

void ThreadPool::wake(std::condition_variable& signal) {
  // Taking the lock orders this after a waiter's last look at its condition.
  { std::lock_guard lock(mutex_); }
  signal.notify_all();
}

// Takes a task, or returns -1 if none is left. The share's owner takes from the front, and its helpers from the back.
int ThreadPool::Share::claim(bool fromFront) {
  for (uint64_t seen = bounds;;) {
    const uint32_t first = seen;
    const uint32_t end = seen >> 32;
    if (first == end) return -1;
    const uint64_t rest = fromFront ? packBounds(first + 1, end) : packBounds(first, end - 1);
    if (bounds.compare_exchange_weak(seen, rest)) return fromFront ? first : end - 1;
  }
}

// Runs this thread's share, and then what is left of the others'.
void ThreadPool::drain(int thread) {
  [[maybe_unused]] FlushSubnormals flush;
  int done = 0;
  for (int turn = 0; turn < threads(); turn++) {
    Share& share = shares_[(thread + turn) % threads()];
    for (int task; (task = share.claim(turn == 0)) >= 0; done++) {
      try {
        (*task_)(task);
      } catch (...) {
        std::lock_guard lock(mutex_);
        failure_ = std::current_exception();
      }
    }
  }
  if (done > 0 && (unfinished_ -= done) == 0 && thread > 0) wake(finished_);
}

void ThreadPool::run(int count, const std::function<void(int)>& task) {
  if (count <= 0) return;
  task_ = &task;
  unfinished_ = count;
  const auto edge = [&](uint64_t thread) { return (count * thread + threads() - 1) / threads(); };
  for (int thread = 0; thread < threads(); thread++)
    shares_[thread].bounds.store(packBounds(edge(thread), edge(thread + 1)), std::memory_order_release);
  if (count > 1) {
    runs_++;
    wake(posted_);
  }
  drain(0);
  await(finished_, [this] { return unfinished_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace recloom
