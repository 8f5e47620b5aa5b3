// The types that describe a plan. plan/plan.cpp holds the values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "emitted.h"

namespace emitted_impl {

// The contents of a file that is embedded in the library.
struct File {
  const char* begin;
  const char* end;
  std::string_view text() const { return {begin, static_cast<size_t>(end - begin)}; }
};

// Defines the File `name`. The assembler reads the file, so a large one does not slow the compiler.
#define EMBED(name, symbol, path)                                                                            \
  asm(".pushsection .rodata\n.balign 16\n.globl " #symbol ", " #symbol "_end\n" #symbol ":\n.incbin \"" path \
      "\"\n" #symbol "_end:\n.popsection");                                                                  \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[], symbol##_end[];                      \
  constexpr File name { symbol, symbol##_end }

// Here and below, a label is the name by which the schedule refers to something.
struct Buffer {
  const char* label;
  emitted_buffer info;
  const char* why_fixed = nullptr;  // why this plan cannot rebind a buffer in device memory, or null if it can
};

// The operands and the result of each operator are 64-bit words, which hold an int64_t or a double.
// parameter_values.cpp defines what each does.
// clang-format off
enum class Operator {
  constant, parameter,
  add, subtract, multiply, divide, remainder, ceil_divide, min, max,
  float_add, float_subtract, float_multiply, float_divide, float_min, float_max,
  sqrt, to_double, to_float, float_bits, insert,
};
// clang-format on

// One step in computing what depends on the variable parameters. Formulas are numbered from 1, and 0 stands for none.
struct Formula {
  Operator op;
  uint32_t left;  // the numbers of earlier formulas
  uint32_t right;
  uint64_t bits;  // a constant, a parameter's index, or the mask of the field that `insert` replaces
};

// An 8-byte word of an op or a table, which changes when a parameter is set or a buffer is rebound.
struct Patch {
  static constexpr int32_t kNoBuffer = -1;

  int32_t word;  // an index into a table, or an Op::Word
  int32_t buffer;
  uint64_t offset;
  uint64_t formula;

  template <class Addresses>
  uint64_t value(const Addresses& buffers, const std::vector<uint64_t>& results) const {
    return (buffer == kNoBuffer ? 0 : buffers[buffer]) + offset + results[formula];
  }
};

// A table's patches are in the order of their words, and are divided into spans. Within a span, everything from the
// first changed word to the last can be uploaded in one copy, without undoing what a kernel has written.
struct TablePatch {
  Patch patch;
  uint64_t starts_span;
};

// A texture or surface object. Its sizes count elements, and its other numbers are those of cuda.h.
struct Texture {
  enum Kind { none, linear, pitched, array, surface } kind;
  // The location of its memory. An object over a CUDA array shares that with the others that have the same location.
  size_t buffer, offset;
  size_t bytes;
  unsigned format, channels;
  size_t width, height, depth, pitch;
  unsigned array_flags;
  uint32_t sampler[14];  // the start of its CUDA_TEXTURE_DESC
};

// Device memory that holds the kernels' task records or their state.
struct Table {
  const char* label;
  size_t bytes;
  // The table's first `stored` bytes are at `offset` in Plan::table_data. The rest start as zeros.
  size_t offset;
  size_t stored;
  // The number of pointers among the stored bytes. For each, a 32-bit index of its 64-bit word follows those bytes.
  // In such a word, the top bit is set for a table and clear for a buffer, the next 24 bits number that table or
  // buffer from 1, and the low 39 bits are an offset in bytes.
  size_t pointers;
  size_t patches;  // the number of TablePatch records that follow those indices
  bool pinned;     // it is in pinned host memory and not on the device, and has no stored bytes
  // If set, the table is the variable of this name in `module`. With no stored bytes it keeps its own initial value.
  const char* variable = nullptr;
  int module = 0;
  bool written = false;  // kernels change it, so restore_variables needs a copy
  Texture texture = {};  // if it has a kind, the table has no bytes, and its address is this object's handle
};

struct Kernel {
  const char* label;
  const char* symbol;
  int module;                 // an index into Plan::modules
  int shared;                 // the maximum dynamic shared memory of any launch, in bytes per block
  int cluster;                // blocks per cluster, or zero without clusters
  std::vector<int> params;    // the byte offset of each parameter within a launch's args
  int cluster_sides[3] = {};  // the cluster's dimensions, if the kernel's code does not fix them
};

struct Stream {
  bool high_priority;
  size_t thread;  // the host thread that issues its ops; 0 is the caller's
};

struct Catalog;

struct Plan {
  int arch;                    // 90 for sm_90
  size_t pool;                 // the pending-launch slots that it needs, or zero if no kernel launches another
  size_t heap;                 // the bytes that its kernels need for malloc, or zero for the default
  size_t stack;                // the same for each thread's stack
  const char* not_capturable;  // why a launch cannot be captured, or null if it can
  std::initializer_list<Buffer> buffers;
  std::initializer_list<emitted_parameter> parameters;
  std::initializer_list<Formula> formulas;
  std::initializer_list<Table> tables;
  std::initializer_list<Kernel> kernels;
  std::initializer_list<Stream> streams;
  std::initializer_list<File> modules;  // cubins; the first is built from kernels.cu
  File table_data;                      // tables.bin
  File schedule;                        // schedule.txt
  File task_names;                      // tasks.txt, with one line per task
  const Catalog* catalog;               // null unless this is the plan of a runtime
};

// Plans of one graph, each for another architecture. They have the same buffers.
using Plans = std::initializer_list<const Plan*>;

extern const Plans kPlans;

// Returns a plan from which to read what all the library's plans have in common.
inline const Plan& any_plan() { return **kPlans.begin(); }

}  // namespace emitted_impl
