#include "bitspike/core/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "bitspike/core/error.hpp"
#include "bitspike/core/float_mode.hpp"

namespace bitspike {
namespace {

int usable_cores() {
  cpu_set_t cores;
  const int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  std::ifstream quota("/sys/fs/cgroup/cpu.max");
  return detail::within_quota(allowed, quota);
}

std::atomic<int> chosen_threads = 0;

struct Job;
thread_local const Job* current_job = nullptr;
thread_local detail::Heartbeat* current_heartbeat = nullptr;

struct Job {
  const std::function<void(std::int64_t)>& task;
  std::int64_t count;
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work() {
    const detail::StandardFloatMode mode;
    current_job = this;
    try {
      for (auto index = next++; index < count; index = next++) {
        detail::Heartbeat::checkpoint();
        task(index);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    current_job = nullptr;
  }
};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// A thread with a cache line of its own, through which one caller at a time offers it jobs.
class alignas(64) Worker {
 public:
  Worker() {
    try {
      std::thread([this] { serve(); }).detach();
    } catch (const std::system_error& error) {
      detail::fail<DeviceError>("the system gives this process no more threads (", error.what(),
                                "); ask for fewer with set_threads");
    }
  }

  void offer(Job& job) {
    job_ = &job;
    change_to(State::offered);
  }

  /// Takes back an offer that is still open, or else waits for the work to end.
  void dismiss() {
    State open = State::offered;
    if (!state_.compare_exchange_strong(open, State::idle)) await(State::idle);
  }

 private:
  enum class State { idle, offered, working };

  void change_to(State state) {
    state_ = state;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

  /// Waking a sleeping thread takes longer than a small layer, so waits begin by polling.
  void await(State wanted) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    do {
      for (int polls = 0; polls < 256; ++polls, relax()) {
        if (state_ == wanted) return;
      }
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < end);
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, [&] { return state_ == wanted; });
    --sleepers_;
  }

  [[noreturn]] void serve() {
    for (;;) {
      await(State::offered);
      State open = State::offered;
      if (!state_.compare_exchange_strong(open, State::working)) continue;
      job_->work();
      change_to(State::idle);
    }
  }

  std::atomic<State> state_ = State::idle;
  std::atomic<int> sleepers_ = 0;
  Job* job_ = nullptr;
  std::mutex mutex_;
  std::condition_variable changed_;
};

/// Lends workers to callers, the most recently used first, and starts more when it runs out.
class Workers {
 public:
  void run(Job& job, std::int64_t helpers) {
    const std::vector<Worker*> team = borrow(helpers);
    for (Worker* worker : team) worker->offer(job);
    job.work();
    for (Worker* worker : team) worker->dismiss();
    const std::lock_guard lock(mutex_);
    free_.insert(free_.end(), team.begin(), team.end());
  }

 private:
  std::vector<Worker*> borrow(std::int64_t count) {
    const std::lock_guard lock(mutex_);
    while (std::ssize(free_) < count) free_.push_back(&all_.emplace_back());
    std::vector<Worker*> team(free_.end() - count, free_.end());
    free_.resize(free_.size() - count);
    return team;
  }

  std::mutex mutex_;
  std::deque<Worker> all_;
  std::vector<Worker*> free_;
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

int within_quota(int cores, std::istream& cpu_max) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(cpu_max >> quota >> period) || period < 1) return cores;
  return static_cast<int>(std::clamp<std::int64_t>((quota - 1) / period + 1, 1, cores));
}

int available_threads() { return current_job != nullptr ? 1 : threads(); }

Heartbeat::Heartbeat(std::function<void()> beat)
    : beat_(std::move(beat)), outer_(std::exchange(current_heartbeat, this)) {}

Heartbeat::~Heartbeat() { current_heartbeat = outer_; }

void Heartbeat::checkpoint() {
  // The first exception is the one that the caller sees, so this one never is.
  if (current_job != nullptr && current_job->failed)
    throw std::runtime_error("another task failed");
  if (current_heartbeat == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - current_heartbeat->last_ < std::chrono::milliseconds(100)) return;
  current_heartbeat->last_ = now;
  for (const Heartbeat* each = current_heartbeat; each != nullptr; each = each->outer_)
    each->beat_();
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task, int lanes) {
  const auto used = std::min<std::int64_t>({count, lanes, available_threads()});
  if (used <= 1) {
    const StandardFloatMode mode;
    for (std::int64_t index = 0; index < count; ++index) {
      if (index > 0) Heartbeat::checkpoint();
      task(index);
    }
    return;
  }
  Job job{task, count};
  workers().run(job, used - 1);
  if (job.error) std::rethrow_exception(job.error);
}

std::int64_t threads_for(double seconds) {
  constexpr double shortest_task = 8e-6;
  return static_cast<std::int64_t>(
      std::clamp<double>(seconds / shortest_task, 1, available_threads()));
}

void parallel_ranges(std::int64_t count, double seconds_each,
                     const std::function<void(Range)>& task) {
  // Work can stop only between parts.
  constexpr double longest_part = 0.02;
  const double seconds = static_cast<double>(count) * seconds_each;
  // Most such work is a pass over what other cores have written, and so slower than its estimate.
  constexpr double from_other_cores = 4;
  const std::int64_t threads = threads_for(from_other_cores * seconds);
  const std::int64_t parts =
      std::min(count, round_up(1 + static_cast<std::int64_t>(seconds / longest_part), threads));
  parallel_for(
      parts, [&](std::int64_t part) { task(part_of(count, parts, part)); },
      static_cast<int>(threads));
}

}  // namespace detail
}  // namespace bitspike
