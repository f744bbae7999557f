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
  const unsigned saved = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(saved | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(saved); }
#endif
};

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    for (int i = 1; i < threads; i++) {
      workers_.emplace_back([this] {
        while (!stopping_) {
          await(posted_, [this] { return unclaimed_ > 0 || stopping_; });
          drain();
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

void ThreadPool::drain() {
  [[maybe_unused]] FlushSubnormals flush;
  for (int left = unclaimed_; left > 0; left = unclaimed_) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      (*task_)(count_ - left);
    } catch (...) {
      std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    if (--unfinished_ == 0) wake(finished_);
  }
}

void ThreadPool::run(int count, const std::function<void(int)>& task) {
  if (count <= 0) return;
  task_ = &task;
  count_ = count;
  unfinished_ = count;
  unclaimed_ = count;
  if (count > 1) wake(posted_);
  drain();
  await(finished_, [this] { return unfinished_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace recloom
