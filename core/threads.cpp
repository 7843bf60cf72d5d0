#include "bitspike/core/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "bitspike/core/error.hpp"
#include "bitspike/core/float_mode.hpp"

namespace bitspike {
namespace {

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::atomic<int> chosen_threads = 0;
thread_local bool inside_job = false;

/// Waking a sleeping thread takes longer than a small layer, so waits begin by polling.
template <class Ready>
void poll_briefly(const Ready& ready) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!ready() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

struct Job {
  const std::function<void(std::int64_t)>& task;
  std::int64_t count;
  int vacancies;
  std::atomic<std::int64_t> next = 0;
  std::atomic<int> helpers = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work() {
    const detail::StandardFloatMode mode;
    inside_job = true;
    try {
      for (auto index = next++; index < count && !failed; index = next++) task(index);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    inside_job = false;
  }
};

class Workers {
 public:
  void run(Job& job) {
    post(job);
    job.work();
    withdraw(job);
    const auto done = [&] { return job.helpers == 0; };
    poll_briefly(done);
    if (done()) return;
    std::unique_lock lock(mutex_);
    helper_left_.wait(lock, done);
  }

 private:
  void post(Job& job) {
    const std::lock_guard lock(mutex_);
    for (; started_ < job.vacancies; ++started_) std::thread([this] { serve(); }).detach();
    open_.push_back(&job);
    any_open_ = true;
    for (int woken = 0; woken < job.vacancies; ++woken) posted_.notify_one();
  }

  void withdraw(Job& job) {
    const std::lock_guard lock(mutex_);
    close(job);
  }

  void close(Job& job) {
    std::erase(open_, &job);
    any_open_ = !open_.empty();
  }

  Job& join_next() {
    const auto open = [&] { return any_open_.load(); };
    poll_briefly(open);
    std::unique_lock lock(mutex_);
    posted_.wait(lock, open);
    Job& job = *open_.front();
    ++job.helpers;
    if (--job.vacancies == 0) close(job);
    return job;
  }

  [[noreturn]] void serve() {
    for (;;) {
      Job& job = join_next();
      job.work();
      const std::lock_guard lock(mutex_);
      close(job);
      if (--job.helpers == 0) helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, helper_left_;
  std::vector<Job*> open_;
  std::atomic<bool> any_open_ = false;
  int started_ = 0;
};

/// Never destroyed, as its threads never end. A forked child has none of them and starts anew.
Workers& workers() {
  static Workers* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Workers; });
    return new Workers;
  }();
  return *current;
}

}  // namespace

void set_threads(std::int64_t count) {
  detail::require_between("the number of threads", count, 1, detail::max_threads);
  chosen_threads = static_cast<int>(count);
}

int threads() {
  static const int cores = usable_cores();
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : cores;
}

namespace detail {

int available_threads() { return inside_job ? 1 : threads(); }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task, int lanes) {
  const auto used = std::min<std::int64_t>({count, lanes, available_threads()});
  if (used <= 1) {
    const StandardFloatMode mode;
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  Job job{task, count, static_cast<int>(used) - 1};
  workers().run(job);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace detail
}  // namespace bitspike
