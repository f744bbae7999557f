// Persistent threads that share numbered tasks with the calling thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace recloom {

class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return workers_.size() + 1; }

  // Runs task(0) to task(count - 1) and rethrows a task's exception. Any thread may take any
  // task, so results must not depend on which one does.
  void run(int count, const std::function<void(int)>& task);

  // Runs body(begin, end) over [0, count) in pieces of `grain`.
  template <class Body>
  void split(size_t count, size_t grain, Body body) {
    run((count + grain - 1) / grain, [&](int i) { body(i * grain, std::min(count, (i + 1) * grain)); });
  }

 private:
  void stop();
  void drain();
  void wake(std::condition_variable& signal);
  template <class Ready>
  void await(std::condition_variable& signal, Ready ready);

  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable posted_, finished_;
  const std::function<void(int)>* task_ = nullptr;
  int count_ = 0;
  std::exception_ptr failure_;
  std::atomic<int> unclaimed_{0}, unfinished_{0};
  std::atomic<bool> stopping_{false};
};

}  // namespace recloom
