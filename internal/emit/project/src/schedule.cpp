#include "schedule.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace emitted_impl {
namespace {

// Returns the text before the first separator, and removes both from `text`. Without a separator it takes everything.
std::string_view cut(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

SizeReadBack& sized(Launch& launch) {
  if (!launch.sized) launch.sized = std::make_unique<SizeReadBack>();
  return *launch.sized;
}

// Parses schedule.txt, whose opening comment describes the format.
class Reader {
 public:
  Reader(const Plan& plan, const Labels& labels, const std::vector<CUdeviceptr>& buffers, const ParameterValues& values)
      : plan_(plan), labels_(labels), buffers_(buffers), values_(values), rest_(plan.schedule.text()) {}

  Schedule read() {
    Schedule schedule;
    while (next_line()) {
      const std::string_view section = word();
      Op op;
      read_fields(op);
      if (section == "run") {
        schedule.run = std::move(op.ops);
      } else if (section == "device_graph") {
        schedule.device_graphs.push_back(std::move(op));
      } else {
        fail("unknown section", section);
      }
    }
    return schedule;
  }

 private:
  [[noreturn]] void fail(const char* problem, std::string_view text) const {
    throw Error(EMITTED_INVALID,
                "schedule.txt:" + std::to_string(line_number_) + ": " + problem + " \"" + std::string(text) + "\"");
  }

  // Moves to the next line that is not blank or a comment. Returns false at the end of the file.
  bool next_line() {
    while (!rest_.empty()) {
      line_number_++;
      std::string_view whole = cut(rest_, '\n');
      line_ = cut(whole, '#');
      if (line_.find_first_not_of(' ') != line_.npos) return true;
    }
    return false;
  }

  // Returns the line's next word, or an empty string at the end of the line.
  std::string_view word() {
    line_.remove_prefix(std::min(line_.size(), line_.find_first_not_of(' ')));
    return cut(line_, ' ');
  }

  uint64_t number(std::string_view text) const {
    const bool hex = text.substr(0, 2) == "0x";
    const char* end = text.data() + text.size();
    uint64_t value = 0;
    const auto parsed = std::from_chars(text.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);
    if (parsed.ec != std::errc() || parsed.ptr != end) fail("bad number", text);
    return value;
  }

  // Reads one of an op's words: a term, @label or @label+term. A term is a number, or $ and the number of a formula.
  void read_word(std::string_view text, Op& op, int word) const {
    Patch patch{word, Patch::kNoBuffer, 0, 0};
    const bool is_address = text.substr(0, 1) == "@";
    if (is_address) {
      const std::string_view label = cut(text, '+').substr(1);
      const auto buffer = labels_.buffers.find(label);
      const auto table = labels_.tables.find(label);
      if (buffer != labels_.buffers.end()) {
        patch.buffer = buffer->second;
      } else if (table != labels_.tables.end()) {
        patch.offset = table->second;
      } else {
        fail("unknown buffer or table", label);
      }
    }

    if (text.substr(0, 1) == "$") {
      patch.formula = number(text.substr(1));
      if (patch.formula > plan_.formulas.size()) fail("unknown formula", text);
    } else if (!is_address || !text.empty()) {
      patch.offset += number(text);
    }
    op.set_word(word, patch.value(buffers_, values_.results()));
    if (patch.formula || patch.buffer != Patch::kNoBuffer) op.patches.push_back(patch);
  }

  void read_grid(std::string_view text, Op& op) const {
    for (int axis = 0; axis < 3 && !text.empty(); axis++) read_word(cut(text, ','), op, Op::kGrid + axis);
  }

  void read_dimensions(std::string_view text, unsigned (&dimensions)[3]) const {
    for (unsigned& dimension : dimensions) dimension = text.empty() ? 1 : number(cut(text, ','));
  }

  void read_indices(std::string_view text, std::vector<size_t>& indices) const {
    while (!text.empty()) indices.push_back(number(cut(text, ',')));
  }

  void read_args(std::string_view text, Op& op) const {
    Launch& launch = op.launch;
    while (!text.empty()) {
      const std::string_view arg = cut(text, ',');
      const size_t index = launch.args.size();
      launch.args.push_back(0);
      if (arg == "condition") {
        launch.condition_arg = index;
      } else {
        read_word(arg, op, Op::kFirstArg + index);
      }
    }
  }

  // Reads the rest of a line, and the block of ops that it opens, if any.
  void read_fields(Op& op) {
    Launch& launch = op.launch;
    for (std::string_view text = word(); !text.empty(); text = word()) {
      const std::string_view key = cut(text, '=');
      // clang-format off
      if (key == "{") return read_block(op);
      else if (key == "stream") op.stream = number(text);
      else if (key == "after") read_indices(text, op.after);
      else if (key == "grid") read_grid(text, op);
      else if (key == "block") read_dimensions(text, launch.block);
      else if (key == "shared") launch.shared = number(text);
      else if (key == "args") read_args(text, op);
      else if (key == "pdl") launch.pdl = true;
      else if (key == "resident") launch.resident = true;
      else if (key == "cooperative") launch.cooperative = true;
      else if (key == "extent") read_word(text, op, Op::kExtent);
      else if (key == "task") sized(launch).task = number(text);
      else if (key == "max_extent") sized(launch).max_extent = number(text);
      else if (key == "unit") sized(launch).unit = number(text);
      else if (key == "grain") sized(launch).grain = number(text);
      else if (key == "enough_blocks") sized(launch).enough_blocks = number(text);
      else if (key == "dst") read_word(text, op, Op::kDst);
      else if (key == "src") read_word(text, op, Op::kSrc);
      else if (key == "bytes") read_word(text, op, Op::kBytes);
      else if (key == "chunk") op.chunk = number(text);
      else if (key == "on_host") op.on_host = true;
      else if (key == "value") op.value = number(text);
      else if (key == "iterations") op.iterations = number(text);
      else fail("unknown field", key);
      // clang-format on
    }
  }

  Op::Kind kind(std::string_view name) const {
    // In the order of Op::Kind.
    constexpr std::string_view kNames[] = {"launch", "copy", "memset", "wait", "graph", "repeat", "while", "if"};
    const auto found = std::find(std::begin(kNames), std::end(kNames), name);
    if (found == std::end(kNames)) fail("unknown op", name);
    return static_cast<Op::Kind>(found - kNames);
  }

  Op read_op() {
    Op op;
    op.kind = kind(word());
    if (op.kind != Op::kLaunch) {
      read_fields(op);
      return op;
    }

    const std::string_view label = word();
    const auto found = labels_.kernels.find(label);
    if (found == labels_.kernels.end()) fail("unknown kernel", label);
    read_fields(op);
    Launch& launch = op.launch;
    launch.kernel = found->second.first;
    launch.function = found->second.second;
    if (launch.sized && !launch.sized->grain) fail("no grain for", label);
    for (const size_t offset : launch.kernel->params) {
      if (offset >= sizeof(uint64_t) * launch.args.size()) fail("too few args for", label);
      launch.params.push_back(reinterpret_cast<char*>(launch.args.data()) + offset);
    }
    return op;
  }

  // Reads ops up to the closing brace.
  void read_block(Op& parent) {
    while (next_line()) {
      const std::string_view first_word = word();
      if (first_word == "}") return;
      Op op = read_op();
      if (first_word == "enter") {
        parent.launch = std::move(op.launch);
        parent.patches = std::move(op.patches);
        continue;
      }
      const size_t index = parent.ops.size();
      if (number(first_word) != index) fail("op number out of sequence", first_word);
      if (op.stream >= plan_.streams.size()) fail("unknown stream in op", first_word);
      for (const size_t earlier : op.after) {
        if (earlier >= index) fail("dependency on a later op in op", first_word);
      }
      parent.ops.push_back(std::move(op));
    }
    fail("missing", "}");
  }

  const Plan& plan_;
  const Labels& labels_;
  const std::vector<CUdeviceptr>& buffers_;
  const ParameterValues& values_;
  std::string_view rest_;  // the lines after the current one
  std::string_view line_;  // the unread part of the current line
  size_t line_number_ = 0;
};

}  // namespace

Schedule read_schedule(const Plan& plan, const Labels& labels, const std::vector<CUdeviceptr>& buffers,
                       const ParameterValues& values) {
  return Reader(plan, labels, buffers, values).read();
}

void Op::set_word(int word, uint64_t to) {
  if (word >= kFirstArg) {
    launch.args[word - kFirstArg] = to;
  } else if (word >= kGrid) {
    launch.grid[word - kGrid] = to;
  } else if (word == kExtent) {
    sized(launch).extent = to;
  } else if (word == kBytes) {
    bytes = to;
  } else {
    (word == kDst ? dst : src) = to;
  }
}

uint64_t set_condition_argument(Op& loop, uint64_t value) {
  const auto set = [value](Launch& launch) {
    if (launch.condition_arg) launch.args[*launch.condition_arg] = value;
  };
  set(loop.launch);
  for (Op& op : loop.ops) {
    if (op.kind == Op::kLaunch) set(op.launch);
  }
  return std::exchange(loop.condition, value);
}

}  // namespace emitted_impl
