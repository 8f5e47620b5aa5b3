// Tells which bytes an instruction that has faulted is about to store. A fault gives only the first of them.
#pragma once
#include <ucontext.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace recorder {

#ifdef __x86_64__

// The instruction at which a thread has stopped. It knows the stores that compilers and the C library use.
class Store {
 public:
  explicit Store(ucontext_t& context) : context_(context), next_(reinterpret_cast<const uint8_t*>(reg(REG_RIP))) {
    read_prefixes();
    read_opcode();
  }

  // Returns the number of bytes from the faulting address on, or nothing if the instruction is not known.
  std::optional<uint64_t> bytes() const {
    if (mask_register_ != 0) return masked_bytes();
    if (is_repeated())
      return reg(REG_EFL) & kDirectionFlag ? std::nullopt : std::optional(reg(REG_RCX) * operand_bytes());
    if (map_ == kOneByte) return integer_bytes();
    if (map_ == k0F) return two_byte_bytes();
    return map_ == k0F3A ? extracted_bytes() : std::nullopt;
  }

  // Returns whether it is `rep stos` or `rep movs`, which would stop after each element if it were stepped.
  bool is_repeated() const { return map_ == kOneByte && prefix_ == 0xf3 && (pair() == kStos || pair() == kMovs); }

  // Does the work of such an instruction, and moves the thread past it.
  void emulate() {
    const uint64_t unit = operand_bytes();
    for (; reg(REG_RCX) > 0; reg(REG_RCX)--) {
      const void* from = pair() == kMovs ? reinterpret_cast<void*>(reg(REG_RSI)) : &reg(REG_RAX);
      memmove(reinterpret_cast<void*>(reg(REG_RDI)), from, unit);
      reg(REG_RDI) += unit;
      if (pair() == kMovs) reg(REG_RSI) += unit;
    }
    reg(REG_RIP) = reinterpret_cast<greg_t>(next_);
  }

  // Sets whether a thread gets SIGTRAP after its next instruction.
  static void set_stepping(ucontext_t& context, bool is_on) {
    greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
    flags = is_on ? flags | kTrapFlag : flags & ~kTrapFlag;
  }

 private:
  static constexpr greg_t kTrapFlag = 1 << 8, kDirectionFlag = 1 << 10;
  static constexpr uint8_t kMovs = 0xa4, kStos = 0xaa;
  // The opcode maps, as VEX and EVEX number them.
  static constexpr int kOneByte = 0, k0F = 1, k0F38 = 2, k0F3A = 3;

  greg_t& reg(int name) const { return context_.uc_mcontext.gregs[name]; }

  void read_prefixes() {
    for (;; next_++) {
      if (*next_ == 0x66) {
        has_short_operand_ = true;
        if (prefix_ == 0) prefix_ = *next_;
      } else if (*next_ == 0xf2 || *next_ == 0xf3) {
        prefix_ = *next_;
      } else if ((*next_ & 0xf0) == 0x40) {
        is_wide_ = *next_ & 8;
      } else if (*next_ != 0xf0 && *next_ != 0x2e && *next_ != 0x3e) {
        // Those three are `lock`, and the segments with which assemblers pad an instruction.
        return;
      }
    }
  }

  void read_opcode() {
    constexpr uint8_t kImpliedPrefixes[] = {0, 0x66, 0xf3, 0xf2};
    const uint8_t* const p = next_;
    if (p[0] == 0xc5) {  // VEX of two bytes
      map_ = k0F;
      prefix_ = kImpliedPrefixes[p[1] & 3];
      vector_bytes_ <<= p[1] >> 2 & 1;
      next_ += 2;
    } else if (p[0] == 0xc4) {  // VEX of three bytes
      map_ = p[1] & 0x1f;
      is_wide_ = p[2] & 0x80;
      prefix_ = kImpliedPrefixes[p[2] & 3];
      vector_bytes_ <<= p[2] >> 2 & 1;
      next_ += 3;
    } else if (p[0] == 0x62) {  // EVEX
      map_ = p[1] & 7;
      is_wide_ = p[2] & 0x80;
      prefix_ = kImpliedPrefixes[p[2] & 3];
      vector_bytes_ <<= p[3] >> 5 & 3;
      mask_register_ = p[3] & 7;
      next_ += 4;
    } else if (p[0] == 0x0f) {
      map_ = p[1] == 0x38 ? k0F38 : p[1] == 0x3a ? k0F3A : k0F;
      next_ += map_ == k0F ? 1 : 2;
    }
    opcode_ = *next_++;
  }

  // Integer opcodes come in pairs, of which the even one works on a byte.
  uint8_t pair() const { return opcode_ & ~1; }

  uint64_t operand_bytes() const {
    if (opcode_ == pair()) return 1;
    return is_wide_ ? 8 : has_short_operand_ ? 2 : 4;
  }

  std::optional<uint64_t> integer_bytes() const {
    // These are arithmetic, xchg, mov, the string instructions, shifts, not and neg, and inc and dec.
    for (const uint8_t known : {0x00, 0x08, 0x10, 0x18, 0x20, 0x28, 0x30, 0x80, 0x82, 0x86, 0x88, 0xc6, 0xa4, 0xaa,
                                0xc0, 0xd0, 0xd2, 0xf6, 0xfe}) {
      if (pair() == known) return operand_bytes();
    }
    return std::nullopt;
  }

  std::optional<uint64_t> two_byte_bytes() const {
    if ((opcode_ & 0xf0) == 0x90) return 1;                        // setcc
    if (pair() == 0xb0 || pair() == 0xc0) return operand_bytes();  // cmpxchg, xadd
    switch (opcode_) {
      case 0x11:  // movss, movsd, movups
      case 0x29:  // movaps
      case 0x2b:  // movntps
        return prefix_ == 0xf3 ? 4 : prefix_ == 0xf2 ? 8 : vector_bytes_;
      case 0x7f:  // movdqa, movdqu, or MMX's movq
      case 0xe7:  // movntdq, or MMX's movntq
        return prefix_ == 0 ? 8 : vector_bytes_;
      case 0x13:  // movlps
      case 0x17:  // movhps
      case 0xd6:  // movq
        return 8;
      case 0x7e:  // movd
      case 0xc3:  // movnti
        return is_wide_ ? 8 : 4;
      default:
        return std::nullopt;
    }
  }

  std::optional<uint64_t> extracted_bytes() const {
    switch (opcode_) {
      case 0x14:  // pextrb
        return 1;
      case 0x15:  // pextrw
        return 2;
      case 0x16:  // pextrd
        return is_wide_ ? 8 : 4;
      case 0x17:  // extractps
        return 4;
      case 0x19:  // vextractf128
      case 0x39:  // vextracti128
        return 16;
      default:
        return std::nullopt;
    }
  }

  // The C library stores a few bytes with vmovdqu8, under a mask whose low bits are set.
  std::optional<uint64_t> masked_bytes() const {
    if (map_ != k0F || opcode_ != 0x7f || prefix_ != 0xf2 || is_wide_) return std::nullopt;
    // The masks are one component of the state that XSAVE has stored, unless its header says that they are all zero.
    constexpr unsigned kXsaveLeaf = 0xd, kMaskComponent = 5, kHeaderOffset = 512;
    unsigned bytes, offset, flags, reserved;
    __cpuid_count(kXsaveLeaf, kMaskComponent, bytes, offset, flags, reserved);
    const auto* state = reinterpret_cast<const uint64_t*>(context_.uc_mcontext.fpregs);
    if (!(state[kHeaderOffset / sizeof *state] >> kMaskComponent & 1)) return std::nullopt;
    const uint64_t mask = state[offset / sizeof *state + mask_register_] & UINT64_MAX >> (64 - vector_bytes_);
    if (std::countr_one(mask) != std::popcount(mask)) return std::nullopt;
    return std::popcount(mask);
  }

  ucontext_t& context_;
  const uint8_t* next_;  // the first byte that has not been read
  int map_ = kOneByte;
  uint8_t opcode_ = 0;
  uint8_t prefix_ = 0;  // the one that selects among the instructions with that opcode
  bool has_short_operand_ = false;
  bool is_wide_ = false;
  uint64_t vector_bytes_ = 16;
  int mask_register_ = 0;
};

#else

// Other processors do not let a thread step itself, so none of their stores is known.
struct Store {
  explicit Store(ucontext_t&) {}
  std::optional<uint64_t> bytes() const { return std::nullopt; }
  bool is_repeated() const { return false; }
  void emulate() {}
  static void set_stepping(ucontext_t&, bool) {}
};

#endif

}  // namespace recorder
