// A seeded random program. Its results are repeatable, but its kernels overlap in memory in every way that they may.
#pragma once
#include <optional>
#include <random>

#include "program.h"

class RandomProgram {
 public:
  // It divides its pool without telling PyTorch's allocator if its seed says so, or if it is one of several threads.
  RandomProgram(Session& session, unsigned seed, bool is_alone)
      : s_(session), random_(seed), pool_(64 << 10, !is_alone || seed % 4 == 0), has_barriers_(seed % 3 == 0) {
    for (Array& array : arrays_) array = allocate(kUnit * (1 + pick(2)));
  }

  // This synchronises the device, which another thread's capture would not allow.
  void free_memory() {
    for (const Array& tensor : tensors_) pool_.give_back(tensor);
    for (const Array& array : arrays_) CHECK(cuMemFree(array.address()));
    for (const Array& array : {pool_.segment, offset_, table_, side_}) CHECK(cuMemFree(array.address()));
  }

  // Captures a graph, and launches it on inputs that change every time. The results go into the session's hash.
  void run() {
    const CUgraph graph = s_.capture([&] { issue_all(); }, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    const CUgraphExec executable = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    std::vector<Array> results = arrays_;
    results.insert(results.end(), tensors_.begin(), tensors_.end());
    for (int launch = 0; launch < 16; launch++) {
      for (const Array& array : arrays_)
        s_.launch(s_.proved["fill"], array.size, array.data, array.size, unsigned(random_()));
      s_.upload(offset_, pick(2 * kPart + 1) - kPart);
      s_.upload(offset_.part(1, 1), -kPart - pick(kPart));
      s_.upload(table_, arrays_[1 + pick(arrays_.size() - 1)].data);
      s_.pinned[0] = random_();
      CHECK(cuGraphLaunch(executable, s_.stream));
      s_.read(results);
    }
    CHECK(cuGraphExecDestroy(executable));
  }

 private:
  // Arrays and tensors are whole multiples of the allocators' alignment, so that many are adjacent.
  static constexpr int kUnit = 128;
  static constexpr int kPart = 32;

  int pick(int count) { return random_() % count; }

  Array any() {
    const bool is_tensor = !tensors_.empty() && pick(3) > 0;
    return is_tensor ? tensors_[pick(tensors_.size())] : arrays_[pick(arrays_.size())];
  }

  Array other_than(Array array) {
    const Array other = any();
    return other.data == array.data ? other_than(array) : other;
  }

  // Two parts are either the same or apart.
  Array part_of(Array array) { return array.part(kPart * pick(array.size / kPart), kPart); }

  Code& with_ptx() { return pick(2) ? s_.proved : s_.fat; }

  Code& any_code() {
    if (has_barriers_ && pick(20) == 0) return s_.opaque;
    return pick(3) ? with_ptx() : s_.vendor;
  }

  void issue_all() {
    for (int count = 8 + pick(40); count > 0; count--) {
      if (has_barriers_ && pick(10) == 0) {
        issue_indirect();
      } else if (pick(5) < 2) {
        issue_new_tensor();
      } else {
        issue_update();
      }
      if (!tensors_.empty() && pick(5) < 2) pool_.give_back(forget_tensor());
    }
    join();
  }

  Array forget_tensor() {
    std::swap(tensors_[pick(tensors_.size())], tensors_.back());
    const Array tensor = tensors_.back();
    tensors_.pop_back();
    return tensor;
  }

  // Makes a tensor, and writes all of it.
  void issue_new_tensor() {
    const Array a = any();
    const Array b = any();
    const int kind = pick(6);
    const Array out = pool_.take(kind < 3 ? kUnit * (1 + pick(3)) : kUnit);
    tensors_.push_back(out);
    switch (kind) {
      case 0:
        return CHECK(cuMemsetD32Async(out.address(), pick(100), out.size, s_.stream));
      case 1:
      case 2:
        return s_.launch(any_code()["fill"], out.size, out.data, out.size, unsigned(pick(100)));
      case 3:
        return CHECK(cuMemcpyDtoDAsync(out.address(), a.address(), out.bytes(), s_.stream));
      case 4:
        return s_.call(convolve, a, b, out);
      default:
        return s_.launch(any_code()["gather"], kUnit, a.data, b.data, out.data, kUnit, b.size);
    }
  }

  void issue_update() {
    const Array out = any();
    const Array from = other_than(out);
    switch (pick(16)) {
      case 0:
        return s_.launch(any_code()["blend"], kPart, Blend{part_of(any()).data, kPart, part_of(out).data});
      case 1:
        return s_.launch(any_code()["route"], kPart, offset_.data, from.data, out.data + kPart, kPart);
      case 2:
        return s_.launch(with_ptx()["total"], kPart, from.data, from.data + from.size, part_of(out).data);
      case 3:
        return CHECK(cuMemcpyDtoDAsync(part_of(out).address(), part_of(from).address(), kPart * 4, s_.stream));
      case 4:
        return pick(2) ? s_.launch(s_.proved["count"], 1, from.data) : s_.launch(s_.proved["tell"], 1, out.data);
      case 5:
        return is_forked_ ? join() : fork();
      case 6:
        return tensors_.empty() ? void() : issue_after_free();
      case 7:
        return issue_library_call(out, from);
      case 8:
        return s_.launch(with_ptx()["last"], 1, from.data + from.size, part_of(out).data);
      case 9:
        // Nothing tells this pointer to an end from one to the start of the next array.
        return s_.launch(with_ptx()["route"], kPart, offset_.data + 1, from.data, out.data + out.size, kPart);
      case 10:
      case 11:
        return s_.call(pick(2) ? multiply : convolve, part_of(any()), part_of(from), part_of(out));
      default:
        return s_.launch(any_code()["mix"], kPart, part_of(any()).data, part_of(from).data, part_of(out).data, kPart);
    }
  }

  // Frees a tensor before it launches the kernel that reads it. Sometimes another tensor has its memory by then.
  void issue_after_free() {
    const Array freed = forget_tensor();
    const Array out = any();
    pool_.give_back(freed);
    const std::optional<Array> next = pick(2) ? std::optional(pool_.take(kUnit)) : std::nullopt;
    s_.launch(next ? s_.proved["mix"] : any_code()["mix"], kUnit, freed.data, out.data, out.data, kUnit);
    if (next) pool_.give_back(*next);
  }

  // One of a library's kernels leaves an address in a workspace for the next.
  void issue_library_call(Array out, Array from) {
    const Array workspace = pool_.take(kUnit);
    s_.launch(s_.vendor["publish"], 1, out.data, workspace.data);
    s_.launch(s_.vendor["follow"], kUnit, workspace.data, from.data, kUnit);
    CHECK(cuMemsetD32Async(workspace.address(), 0, kUnit, s_.stream));
    pool_.give_back(workspace);
  }

  void issue_indirect() {
    const Array out = other_than(arrays_[0]);
    switch (pick(3)) {
      case 0:
        return CHECK(cuMemcpyHtoDAsync(part_of(out).address(), s_.pinned, 4, s_.stream));
      case 1:
        // The host points this table at another array before each launch.
        return s_.launch(any_code()["follow"], kUnit, table_.data, arrays_[0].data, kUnit);
      default:
        const Array table = pool_.take(kUnit);
        s_.launch(with_ptx()["publish"], 1, out.data, table.data);
        s_.launch(any_code()["follow"], kUnit, table.data, arrays_[0].data, kUnit);
        pool_.give_back(table);
    }
  }

  // Starts some work on a second stream.
  void fork() {
    CHECK(cuMemcpyDtoDAsync(side_.address(), any().address(), side_.bytes(), s_.stream));
    s_.order(s_.stream, s_.side_stream);
    s_.launch_on(s_.side_stream, any_code()["mix"], kUnit, side_.data, side_.data, side_.data, kUnit);
    is_forked_ = true;
  }

  void join() {
    if (!is_forked_) return;
    s_.order(s_.side_stream, s_.stream);
    s_.launch(any_code()["blend"], kUnit, Blend{side_.data, kUnit, any().data});
    is_forked_ = false;
  }

  Session& s_;
  std::mt19937 random_;
  Pool pool_;
  const bool has_barriers_;
  const Array offset_ = allocate(kUnit);
  const Array table_ = allocate(kUnit);
  const Array side_ = allocate(kUnit);
  std::vector<Array> arrays_ = std::vector<Array>(6);
  std::vector<Array> tensors_;
  bool is_forked_ = false;
};
