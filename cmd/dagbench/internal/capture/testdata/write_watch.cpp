// Writes zeros over zeros in many ways, and prints each way whose bytes the recorder's watch gets wrong, or in which
// the watch harms the program.
#include "recorder/write_watch.h"

#include <fcntl.h>
#include <setjmp.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <fstream>
#include <functional>
#include <thread>

using recorder::Span;

constexpr size_t kBytes = 1 << 17;
char* const memory = static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
const auto base = reinterpret_cast<uintptr_t>(memory);
char zeros[kBytes];

recorder::SeenWrites watch(const std::function<void()>& write) {
  recorder::WriteWatch::instance().start({{base, base + kBytes}});
  write();
  return recorder::WriteWatch::instance().stop();
}

void expect_written(const char* way, size_t offset, size_t bytes, const std::function<void(char*)>& write) {
  const auto seen = watch([&] { write(memory + offset); });
  if (seen.written != std::vector<Span>{{base + offset, base + offset + bytes}} || !seen.unsure.empty()) {
    printf("%s of %zu bytes at %zu\n", way, bytes, offset);
  }
}

void expect_unsure(const char* way, const std::function<void()>& write) {
  if (watch(write).unsure.empty()) puts(way);
}

template <class T>
void expect_store(const char* way) {
  expect_written(way, 64, sizeof(T), [](char* to) { *reinterpret_cast<volatile T*>(to) = *reinterpret_cast<T*>(zeros); });
}

// Runs something in a child process, which must neither die nor hang.
void expect_unharmed(const char* way, const std::function<void()>& run) {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    setpgid(0, 0);
    run();
    fflush(stdout);
    _exit(0);
  }
  int status = -1;
  for (int waits = 0; waits < 1000 && waitpid(child, &status, WNOHANG) == 0; waits++) usleep(20000);
  if (status == -1) kill(-child, SIGKILL);
  if (status != 0) printf("%s (status %d)\n", way, status);
}

// The reads of this program are not redirected, since it holds the watch. Those of the C++ library are.
void read_zeros() {
  char byte;
  std::ifstream file;
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open("/dev/zero");
  for (int i = 0; i < 100; i++) file.read(&byte, 1);
}

void store_with_signals_blocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  expect_store<int>("a store with signals blocked");
}

void read_in_handler() {
  static std::ifstream file;
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open("/dev/zero");
  signal(SIGALRM, [](int) { file.get(); });
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  watch([] { std::fill_n(static_cast<volatile char*>(memory), 3000, 0); });
}

void fork_during_stores() {
  watch([] {
    std::jthread writer([] { std::fill_n(static_cast<volatile char*>(memory), 10000, 0); });
    for (int i = 0; i < 50; i++) {
      if (fork() == 0) {
        read_zeros();
        _exit(0);
      }
      wait(nullptr);
    }
  });
}

// A thread is already waiting for input when the watch starts.
void start_during_read() {
  watch([] {});
  int ends[2];
  if (pipe(ends) != 0) abort();
  std::ifstream input("/dev/fd/" + std::to_string(ends[0]));
  std::thread reader([&] { input.read(memory, 20000); });
  usleep(200000);
  watch([&] {
    if (write(ends[1], zeros, 20000) != 20000) abort();
    reader.join();
  });
  if (!input) abort();
}

// A library installs a handler that reports crashes.
void install_handler() {
  expect_unsure("a store after a new handler", [] {
    reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "report_crashes"))();
    *static_cast<volatile char*>(memory) = 0;
  });
}

// With SA_NODEFER, a handler need not restore the signal mask as it jumps out.
void jump_out_of_handler() {
  static jmp_buf after;
  struct sigaction action = {};
  action.sa_handler = [](int) { _longjmp(after, 1); };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  watch([] {
    if (_setjmp(after) == 0) *const_cast<volatile char*>("read-only") = 0;
    *static_cast<volatile char*>(memory) = 0;
  });
}

sigjmp_buf after_fault;

int main(int, char**) {
  dlopen("./libcrashes.so", RTLD_NOW | RTLD_GLOBAL);
  expect_unharmed("a store with signals blocked", store_with_signals_blocked);
  expect_unharmed("a read in a signal handler", read_in_handler);
  expect_unharmed("a fork during stores", fork_during_stores);
  expect_unharmed("a start during a read", start_during_read);
  expect_unharmed("a new handler", install_handler);
  expect_unharmed("a jump out of a handler", jump_out_of_handler);

  signal(SIGSEGV, [](int) { siglongjmp(after_fault, 1); });
  expect_store<char>("char");
  expect_store<short>("short");
  expect_store<int>("int");
  expect_store<long>("long");
  expect_store<float>("float");
  expect_store<double>("double");
  expect_store<float __attribute__((vector_size(16)))>("vector");
  expect_written("atomic", 8, 4, [](char* to) { std::atomic_ref(*reinterpret_cast<int*>(to)).exchange(0); });

  // The C library chooses its instructions by the size. The second offset makes most sizes cross into another page.
  for (const size_t bytes : {1, 3, 7, 12, 31, 33, 100, 300, 1500, 5000, 70000}) {
    for (const size_t offset : {0, 4091}) {
      expect_written("memset", offset, bytes, [=](char* to) { memset(to, 0, bytes); });
      expect_written("memcpy", offset, bytes, [=](char* to) { memcpy(to, zeros, bytes); });
    }
  }
  expect_written("ifstream", 5, 20000, [](char* to) { std::ifstream("/dev/zero").read(to, 20000); });

  expect_unsure("long double", [] { *reinterpret_cast<volatile long double*>(memory) = 0; });
  expect_unsure("too many stores", [] { std::fill_n(static_cast<volatile char*>(memory), kBytes, 0); });
  expect_unsure("two threads", [] {
    memset(memory, 0, 4);
    std::thread([] { memset(memory + 8, 0, 4); }).join();
  });

  watch([] {
    memset(memory, 7, 70000);
    memcpy(memory + 70000, memory, 9000);
  });
  if (std::count(memory, memory + kBytes, 7) != 79000) puts("the values that are stored");

  // The program's own handler still gets any other fault.
  if (sigsetjmp(after_fault, 1) == 0) *const_cast<volatile char*>("read-only") = 0;
  puts("end");
}
