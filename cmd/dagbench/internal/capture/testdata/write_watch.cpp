// Writes zeros over zeros in many ways, and prints each way whose bytes the recorder's watch gets wrong.
#include "recorder/write_watch.h"

#include <fcntl.h>
#include <setjmp.h>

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

sigjmp_buf after_fault;

int main(int, char**) {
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
