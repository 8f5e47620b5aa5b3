// Redirects the calls that a loaded library makes to a function of another library, by changing its global offset
// table.
#pragma once
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace inject {

class LoadedLibrary {
 public:
  // Returns the program and all the libraries that it has loaded.
  static std::vector<LoadedLibrary> all() {
    std::vector<LoadedLibrary> libraries;
    dl_iterate_phdr(append, &libraries);
    return libraries;
  }

  // Returns the library with that file name if the process has loaded it, and keeps it loaded from then on.
  static std::optional<LoadedLibrary> find(std::string_view file_name) {
    for (LoadedLibrary& library : all()) {
      const std::string_view path = library.path_;
      if (path.substr(path.rfind('/') + 1) == file_name && library.keep()) return library;
    }
    return std::nullopt;
  }

  // Keeps the library loaded, and returns false if it has been unloaded already. The methods below need that.
  bool keep() {
    // This waits if another thread is still relocating the library. The program's own path is empty.
    handle_ = dlopen(path_.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    return handle_;
  }

  uintptr_t base() const { return base_; }

  // Returns the address of a function of this library or of one that it needs, or null.
  void* symbol(const char* name) const { return dlsym(handle_, name); }

  // Makes the library call replacement in place of the function that it imports under that name. It does nothing if
  // there is no such import, or if the table cannot be written.
  void redirect(std::string_view name, void* replacement) const {
    for (void** const slot : slots_of(name)) {
      void* const page = reinterpret_cast<void*>(page_of(reinterpret_cast<uintptr_t>(slot)));
      if (mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) continue;
      std::atomic_ref(*slot).store(replacement);
      if (was_read_only(reinterpret_cast<uintptr_t>(page))) mprotect(page, 1, PROT_READ);
    }
  }

 private:
  static int append(dl_phdr_info* info, size_t, void* libraries) {
    LoadedLibrary& library = static_cast<std::vector<LoadedLibrary>*>(libraries)->emplace_back();
    library.path_ = info->dlpi_name;
    library.base_ = info->dlpi_addr;
    library.segments_ = {info->dlpi_phdr, info->dlpi_phnum};
    return 0;
  }

  static uintptr_t page_of(uintptr_t address) { return address - address % sysconf(_SC_PAGESIZE); }

  // The loader protects only those pages of the RELRO segment that end within it.
  bool was_read_only(uintptr_t page) const {
    for (const Elf64_Phdr& s : segments_) {
      const uintptr_t start = base_ + s.p_vaddr;
      if (s.p_type == PT_GNU_RELRO && page_of(start) <= page && page < page_of(start + s.p_memsz)) return true;
    }
    return false;
  }

  // Returns the values in the dynamic section, by tag.
  std::map<Elf64_Sxword, uint64_t> dynamic_entries() const {
    std::map<Elf64_Sxword, uint64_t> entries;
    for (const Elf64_Phdr& s : segments_) {
      if (s.p_type != PT_DYNAMIC) continue;
      for (auto* d = reinterpret_cast<const Elf64_Dyn*>(base_ + s.p_vaddr); d->d_tag != DT_NULL; d++) {
        entries[d->d_tag] = d->d_un.d_val;
      }
    }
    return entries;
  }

  // Some loaders add the library's base to the addresses in its dynamic section, and others do not.
  template <class T>
  const T* table_at(uint64_t address) const {
    return reinterpret_cast<const T*>(address < base_ ? base_ + address : address);
  }

  // Returns the entries of the global offset table that hold the address of an imported function. A library that was
  // built with -fno-plt has them among its ordinary relocations.
  std::vector<void**> slots_of(std::string_view name) const {
    auto entries = dynamic_entries();
    const auto* symbols = table_at<Elf64_Sym>(entries[DT_SYMTAB]);
    const auto* names = table_at<char>(entries[DT_STRTAB]);
    std::vector<void**> slots;
    for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& r : std::span(table_at<Elf64_Rela>(entries[table]), entries[bytes] / sizeof(Elf64_Rela))) {
        if (names + symbols[ELF64_R_SYM(r.r_info)].st_name != name) continue;
        slots.push_back(reinterpret_cast<void**>(base_ + r.r_offset));
      }
    }
    return slots;
  }

  std::string path_;
  uintptr_t base_ = 0;
  std::span<const Elf64_Phdr> segments_;
  void* handle_ = nullptr;
};

}  // namespace inject
