// Finds the bytes that the host writes to some memory, including those that keep their values, as when it resets a
// counter that is still zero. Comparing the contents would miss such a write, and another input would need it.
//
// The pages are made read-only. Each store then faults, is noted, and is run alone while its page is writable.
#pragma once
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "inject/imports.h"
#include "log.h"
#include "stores.h"

namespace recorder {

// The addresses or offsets from one up to another.
struct Span {
  auto operator<=>(const Span&) const = default;
  bool contains(Span other) const { return from <= other.from && other.to <= to; }
  bool is_empty() const { return from >= to; }
  Span intersection(Span other) const { return {std::max(from, other.from), std::min(to, other.to)}; }

  uint64_t from, to;
};

// Returns the bytes of some spans as the fewest spans, in rising order.
inline std::vector<Span> union_of(std::vector<Span> spans) {
  std::ranges::sort(spans);
  std::vector<Span> merged;
  for (const Span s : spans) {
    if (s.is_empty()) continue;
    if (merged.empty() || merged.back().to < s.from) merged.push_back(s);
    merged.back().to = std::max(merged.back().to, s.to);
  }
  return merged;
}

inline uint64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

inline Span pages_around(Span s) {
  return {s.from / page_bytes() * page_bytes(), (s.to + page_bytes() - 1) / page_bytes() * page_bytes()};
}

inline Span pages_within(Span s) { return {pages_around({0, s.from}).to, pages_around({s.to, s.to}).from}; }

struct SeenWrites {
  std::vector<Span> written;
  // The host may have written any of these bytes. Their stores were too many, unknown, or made by several threads.
  std::vector<Span> unsure;
};

class WriteWatch {
 public:
  // The watch is never destroyed, since its signal handlers stay.
  static WriteWatch& instance() {
    static WriteWatch* const watch = new WriteWatch;
    return *watch;
  }

  void begin_region() { stores_left_ = kMaxStoresPerRegion; }

  bool is_on() const { return is_on_; }

  // Starts to watch some whole pages. The device must not write to managed memory among them until the watch stops.
  void start(std::vector<Span> pages) {
    take_over_signals();
    take_over_calls();
    std::ranges::sort(pages);
    const std::lock_guard hold(lock_);
    for (const Span s : pages) {
      if (areas_.empty() || areas_.back().pages.to <= s.from) areas_.push_back({s});
      areas_.back().pages.to = std::max(areas_.back().pages.to, s.to);
      lowest_ = std::min(lowest_.load(), s.from);
      highest_ = std::max(highest_.load(), s.to);
    }
    // The handlers must not allocate.
    written_.reserve(kMaxStoresPerRegion);
    reads_.reserve(kUsualMaxThreads);
    writer_ = 0;
    is_on_ = true;
    // A read that another thread has already begun would fail on a read-only page.
    for (const Span bytes : reads_) for_each_area(bytes, [&](Area& area, Span) { give_up(area); });
    for (Area& area : areas_) {
      if (!area.is_unsure && !protect(area.pages, PROT_READ)) give_up(area);
    }
  }

  // Makes the pages writable again, and returns what has been written since the start.
  SeenWrites stop() {
    const std::lock_guard hold(lock_);
    SeenWrites seen{.written = union_of(written_), .unsure = {}};
    for (const Area& area : areas_) {
      protect(area.pages, PROT_READ | PROT_WRITE);
      if (area.is_unsure) seen.unsure.push_back(area.pages);
    }
    areas_.clear();
    written_.clear();
    stops_++;
    is_on_ = false;
    return seen;
  }

 private:
  // A store costs two signals, so these limits keep the watch to a few seconds.
  static constexpr uint64_t kMaxStoresPerArea = 1 << 14, kMaxStoresPerRegion = 1 << 18;
  static constexpr size_t kUsualMaxThreads = 1024;

  // The pages of one allocation, or of several that share pages.
  struct Area {
    Span pages;
    uint64_t stores = 0;
    bool is_unsure = false;
  };

  // A lock that a signal handler may take. Its holder gets no signals, since their handlers could wait for it for ever.
  struct SpinLock {
    void lock() {
      sigset_t all, before;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
      while (is_held.test_and_set(std::memory_order_acquire)) sched_yield();
      holders_mask = before;
    }
    void unlock() {
      const sigset_t before = holders_mask;
      is_held.clear(std::memory_order_release);
      pthread_sigmask(SIG_SETMASK, &before, nullptr);
    }

    std::atomic_flag is_held;
    sigset_t holders_mask;
  };

  WriteWatch() {
    // A child must not inherit the lock from a thread that it does not have.
    const auto in_child = [] {
      instance().pid_ = getpid();
      instance().lock_.unlock();
    };
    pthread_atfork([] { instance().lock_.lock(); }, [] { instance().lock_.unlock(); }, in_child);
  }

  static bool protect(Span pages, int access) {
    return mprotect(reinterpret_cast<void*>(pages.from), pages.to - pages.from, access) == 0;
  }

  void give_up(Area& area) {
    area.is_unsure = true;
    protect(area.pages, PROT_READ | PROT_WRITE);
  }

  // Calls visit with each area that is still watched and shares a page with some bytes, and with those pages.
  template <class Visit>
  void for_each_area(Span bytes, Visit visit) {
    const Span pages = pages_around(bytes);
    auto area = std::ranges::upper_bound(areas_, pages.from, {}, [](const Area& a) { return a.pages.to; });
    for (; area != areas_.end() && area->pages.from < pages.to; ++area) {
      if (!area->is_unsure) visit(*area, area->pages.intersection(pages));
    }
  }

  // Makes some bytes writable for this thread's next write, and returns whether close must follow it. Whatever another
  // thread writes to their pages in that time goes unseen, so only one thread is followed.
  bool open(Span bytes, bool is_known) {
    bool is_followed = false;
    for_each_area(bytes, [&](Area& area, Span pages) {
      if (writer_ == 0) writer_ = gettid();
      area.stores++;
      const bool can_follow = is_known && writer_ == gettid() && stores_left_ > 0 && area.stores <= kMaxStoresPerArea;
      if (can_follow && protect(pages, PROT_READ | PROT_WRITE)) {
        is_followed = true;
      } else {
        give_up(area);
      }
    });
    if (is_followed) stores_left_--;
    return is_followed;
  }

  void close(Span bytes) {
    for_each_area(bytes, [&](Area& area, Span pages) {
      if (!protect(pages, PROT_READ)) give_up(area);
    });
  }

  // Returns whether the watch has caused a fault, in which case the thread can go on.
  bool follow_store(uint64_t address, ucontext_t& context) {
    const std::lock_guard hold(lock_);
    if (std::ranges::none_of(areas_, [&](const Area& a) { return a.pages.contains({address, address + 1}); })) {
      // Another thread may have stopped the watch since the fault. If not, the fault will repeat.
      return std::exchange(stops_at_last_fault_, stops_) != stops_;
    }
    Store store(context);
    const std::optional<uint64_t> size = store.bytes();
    const Span bytes{address, address + size.value_or(1)};
    if (!open(bytes, size.has_value())) return true;
    written_.push_back(bytes);
    if (store.is_repeated()) {
      store.emulate();
      close(bytes);
    } else {
      stepped_ = bytes;
      Store::set_stepping(context, true);
    }
    return true;
  }

  // Returns whether a trap is the end of a store that follow_store has let run.
  bool finish_store(ucontext_t& context) {
    if (stepped_.is_empty()) return false;
    const std::lock_guard hold(lock_);
    close(std::exchange(stepped_, {}));
    Store::set_stepping(context, false);
    return true;
  }

  static void on_signal(int number, siginfo_t* info, void* context) {
    WriteWatch& self = instance();
    ucontext_t& thread = *static_cast<ucontext_t*>(context);
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    const int saved_errno = errno;
    const bool is_handled = number == SIGTRAP ? self.finish_store(thread)
                                              : info->si_code == SEGV_ACCERR && self.follow_store(address, thread);
    errno = saved_errno;
    if (is_handled) return;

    const struct sigaction& programs = self.programs_actions_.at(number);
    if (programs.sa_flags & SA_RESETHAND) signal(number, SIG_DFL);
    if (programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) {
      signal(number, SIG_DFL);
      raise(number);
    } else if (programs.sa_flags & SA_SIGINFO) {
      programs.sa_sigaction(number, info, context);
    } else {
      programs.sa_handler(number);
    }
  }

  void take_over_signals() {
    for (const int number : {SIGSEGV, SIGTRAP}) {
      // A fault kills a thread that has blocked its signal, as one does that takes all signals through signalfd.
      sigset_t only_this;
      sigemptyset(&only_this);
      sigaddset(&only_this, number);
      pthread_sigmask(SIG_UNBLOCK, &only_this, nullptr);

      struct sigaction action;
      sigaction(number, nullptr, &action);
      if (action.sa_sigaction == on_signal) continue;
      if (!programs_actions_.emplace(number, action).second) {
        throw Refusal("it installs a handler for SIGSEGV or SIGTRAP while it shares memory with the host");
      }
      // The program's handler is called from this one, and must find the same signals blocked as it has asked for.
      action.sa_sigaction = on_signal;
      action.sa_flags = SA_SIGINFO | SA_ONSTACK | (action.sa_flags & SA_NODEFER);
      sigaction(number, &action, nullptr);
    }
  }

  // Makes all pages writable if the program is about to replace a handler, which would take the next store for a crash.
  void before_new_handler(int number) {
    // The child of vfork shares this memory, but has handlers of its own.
    if ((number != SIGSEGV && number != SIGTRAP) || getpid() != pid_) return;
    const std::lock_guard hold(lock_);
    for (Area& area : areas_) give_up(area);
  }

  static int set_action(int number, const struct sigaction* action, struct sigaction* old) {
    if (action) instance().before_new_handler(number);
    return sigaction(number, action, old);
  }

  static sighandler_t set_handler(int number, sighandler_t handler) {
    instance().before_new_handler(number);
    return signal(number, handler);
  }

  // Runs a function that reads input into a buffer, and returns the number of units that it has read. A system call
  // does not fault on a read-only page, but fails.
  template <class Read>
  static auto follow_read(void* buffer, size_t unit, size_t count, Read read) {
    WriteWatch& self = instance();
    const auto start = reinterpret_cast<uintptr_t>(buffer);
    const Span bytes{start, start + unit * count};
    if (bytes.intersection({self.lowest_, self.highest_}).is_empty()) return read();
    std::unique_lock hold(self.lock_);
    self.reads_.push_back(bytes);
    const bool is_followed = self.open(bytes, /*is_known=*/true);
    hold.unlock();
    const auto units = read();
    hold.lock();
    self.reads_.erase(std::ranges::find(self.reads_, bytes));
    if (is_followed) {
      if (units > 0) self.written_.push_back({start, start + unit * units});
      self.close(bytes);
    }
    return units;
  }

  template <auto function, class... Rest>
  static ssize_t read_descriptor(int descriptor, void* buffer, size_t bytes, Rest... rest) {
    return follow_read(buffer, 1, bytes, [&] { return function(descriptor, buffer, bytes, rest...); });
  }

  template <auto function>
  static size_t read_stream(void* buffer, size_t unit, size_t count, FILE* stream) {
    return follow_read(buffer, unit, count, [&] { return function(buffer, unit, count, stream); });
  }

  void take_over_calls() {
    const std::pair<const char*, void*> replacements[] = {
        {"read", reinterpret_cast<void*>(read_descriptor<read>)},
        {"pread", reinterpret_cast<void*>(read_descriptor<pread, off_t>)},
        {"pread64", reinterpret_cast<void*>(read_descriptor<pread64, off64_t>)},
        {"recv", reinterpret_cast<void*>(read_descriptor<recv, int>)},
        {"fread", reinterpret_cast<void*>(read_stream<fread>)},
        {"fread_unlocked", reinterpret_cast<void*>(read_stream<fread_unlocked>)},
        {"sigaction", reinterpret_cast<void*>(set_action)},
        {"signal", reinterpret_cast<void*>(set_handler)},
    };
    // The replacements call the originals through the recorder's own table.
    Dl_info recorder;
    dladdr(replacements[0].second, &recorder);
    redirected_.insert(reinterpret_cast<uintptr_t>(recorder.dli_fbase));
    for (LoadedLibrary& library : LoadedLibrary::all()) {
      if (!redirected_.insert(library.base()).second || !library.keep()) continue;
      for (const auto& [name, replacement] : replacements) library.redirect(name, replacement);
    }
  }

  std::map<int, struct sigaction> programs_actions_;
  std::set<uintptr_t> redirected_;  // the libraries whose calls are taken over, by base address
  pid_t pid_ = getpid();
  std::atomic<bool> is_on_ = false;
  // All that has ever been watched lies between these, so most reads need not take the lock.
  std::atomic<uint64_t> lowest_ = UINT64_MAX, highest_ = 0;

  SpinLock lock_;            // guards all that follows
  std::vector<Area> areas_;  // in order of address
  std::vector<Span> written_;
  std::vector<Span> reads_;  // the buffers that threads are now reading input into
  pid_t writer_ = 0;         // the thread whose stores are followed
  uint64_t stores_left_ = kMaxStoresPerRegion;
  uint64_t stops_ = 0;

  static inline thread_local uint64_t stops_at_last_fault_ = 0;
  static inline thread_local Span stepped_ = {};  // what the instruction that is being stepped stores
};

}  // namespace recorder
