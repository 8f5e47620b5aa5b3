// Keeps the executable graphs of the process that have a second form.
#pragma once
#include "executable.h"

namespace rewriter {

class Executables {
 public:
  void instantiated(CUgraphExec original, CUgraph graph, unsigned long long flags) {
    const std::lock_guard hold(rewriting_);
    count_++;
    const CUcontext current = current_context();
    if (count_ <= skip_until_ || !current) return;

    const SharedContext context = context_of(current);
    const auto executable =
        std::make_shared<Executable>(context, count_, original, flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
    ever_held_memory_ = true;
    skip_until_ = count_ + executable->start(graph);
    if (executable->is_finished()) return;
    const std::lock_guard hold_table(table_lock_);
    table_[original] = executable;
    is_empty_ = false;
  }

  // Returns nothing if the caller should launch the original itself.
  std::optional<CUresult> launch(CUgraphExec original, CUstream stream) {
    const auto executable = find(original);
    std::optional<CUresult> result;
    if (executable) result = executable->launch(stream);
    if (executable && executable->is_finished()) forget(original);
    the<Arenas>().collect(/*urgent=*/false);
    return result;
  }

  void about_to_change(CUgraphExec original) {
    if (const auto executable = find(original)) executable->retire("the program updated it");
  }

  void about_to_destroy(CUgraphExec original) {
    if (const auto executable = find(original)) executable->retire("");
    forget(original);
    the<Arenas>().collect(/*urgent=*/false);
  }

  // Gives back the device memory of all rewritten graphs. Returns whether the process may have had any.
  bool make_room() {
    if (!ever_held_memory_) return false;
    const std::lock_guard hold(rewriting_);
    for (const auto& [_, executable] : all()) executable->retire("the program ran out of device memory");
    the<Arenas>().collect(/*urgent=*/true);
    return true;
  }

  // Forgets the graphs of the contexts that the driver has destroyed.
  template <class Predicate>
  void contexts_destroyed(Predicate is_destroyed) {
    const std::lock_guard hold(rewriting_);
    std::erase_if(contexts_, [&](const SharedContext& context) {
      context->alive = !is_destroyed(*context);
      return !context->alive;
    });
    for (const auto& [original, executable] : all()) {
      if (executable->context().alive) continue;
      executable->retire("");
      forget(original);
    }
    the<Arenas>().collect(/*urgent=*/false);
  }

 private:
  using Table = std::unordered_map<CUgraphExec, std::shared_ptr<Executable>>;

  SharedContext context_of(CUcontext current) {
    for (const SharedContext& context : contexts_) {
      if (context->handle == current) return context;
    }
    return contexts_.emplace_back(std::make_shared<Context>());
  }

  std::shared_ptr<Executable> find(CUgraphExec original) {
    if (is_empty_) return nullptr;
    const std::lock_guard hold(table_lock_);
    const auto found = table_.find(original);
    return found == table_.end() ? nullptr : found->second;
  }

  Table all() {
    const std::lock_guard hold(table_lock_);
    return table_;
  }

  void forget(CUgraphExec original) {
    const std::lock_guard hold(table_lock_);
    table_.erase(original);
    is_empty_ = table_.empty();
  }

  // This is held while a new graph is rewritten, and guards the next three members. Launches never wait for it.
  std::mutex rewriting_;
  std::vector<SharedContext> contexts_;
  uint64_t count_ = 0;
  uint64_t skip_until_ = 0;

  std::atomic<bool> ever_held_memory_ = false;
  std::mutex table_lock_;
  Table table_;
  // This spares the lock in a program that updates its graphs for every launch.
  std::atomic<bool> is_empty_ = true;
};

}  // namespace rewriter
