#include "reel/backends/cpu/loops/machine_loop.h"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/backends/cpu/isa.h"
#include "reel/core/base/platform/per_thread.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

using Xbyak::Address;
using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::Xmm;

// The vector registers hold the values, then three that are scratch, and then four sums of rows. A
// bool is a lane of all ones or all zeros.
constexpr int kFirstScratch = MachineLoop::kMostLiveValues + 1;
constexpr int kFirstSum = kFirstScratch + 3;
constexpr int kSumRegisters = 4;
constexpr int kWidestVector = 8;
constexpr std::size_t kVectorBytes = kWidestVector * sizeof(float);
constexpr std::uint32_t kSignBit = 0x80000000;

// A call brings the tiles in rdi, the rows in rsi and the columns in rdx. The column is in rcx, and
// rax and r8 are scratch. These hold the first operands' rows, and the stack holds the others.
constexpr std::array kPointers = {Reg64(9),  Reg64(10), Reg64(11), Reg64(3), Reg64(5),
                                  Reg64(12), Reg64(13), Reg64(14), Reg64(15)};
constexpr std::size_t kFirstSavedPointer = 3;

class Emitter : Xbyak::CodeGenerator {
 public:
  Emitter(std::span<std::uint8_t> memory, std::span<const MachineOperand> operands,
          std::span<const Instruction> program, std::span<const int> kept)
      : CodeGenerator(memory.size(), memory.data()),
        operands_(operands),
        program_(program),
        kept_(kept),
        inputs_(static_cast<int>(operands.size() - kept.size())),
        registers_(program.size()) {
    setDefaultJmpNEAR(true);
    for (std::size_t i = inputs_; i < operands.size(); ++i) {
      if (operands[i].strides.column_stride == 0) row_sums_.push_back(i);
    }
    for (std::size_t i = 0; i < program.size(); ++i) registers_[i] = free_register(i);
  }

  // The code holds no address, and so may be moved.
  std::string_view emit(std::int64_t granule) {
    const std::span saved =
        std::span(kPointers)
            .first(std::clamp(operands_.size(), kFirstSavedPointer, kPointers.size()))
            .subspan(kFirstSavedPointer);
    const auto frame = static_cast<std::uint32_t>(operands_.size() * sizeof(void*));
    for (const Reg64& pointer : saved) push(pointer);
    sub(rsp, frame);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      mov(rax, ptr[rdi + operands_[i].slot * sizeof(Tile) + offsetof(Tile, data)]);
      with_pointer(i, [&](const auto& pointer) { mov(pointer, rax); });
    }
    hold_numbers();
    emit_rows(granule);
    add(rsp, frame);
    for (const Reg64& pointer : std::views::reverse(saved)) pop(pointer);
    vzeroupper();
    ret();
    align(kVectorBytes);
    for (auto& [bits, label] : constants_) {
      L(label);
      for (int lane = 0; lane < kWidestVector; ++lane) dd(bits);
    }
    return {getCode<const char*>(), getSize()};
  }

 private:
  // A vector with these bits in each lane.
  Address constant(std::uint32_t bits) { return ptr[rip + constants_[bits]]; }
  Address constant(float value) { return constant(std::bit_cast<std::uint32_t>(value)); }

  bool is_one_number(int operand) const {
    return operands_[operand].strides.row_stride == 0 &&
           operands_[operand].strides.column_stride == 0;
  }

  // Loads the inputs that are one number into the registers that nothing else needs.
  void hold_numbers() {
    // A narrow vector that is added to the sum of a row must have zeros in its upper lanes.
    if (!row_sums_.empty()) return;
    int next = std::ranges::max(registers_) + 1;
    for (int i = 0; i < inputs_; ++i) {
      if (next == kFirstScratch) next = kFirstSum;
      if (is_one_number(i) && next < kFirstSum + kSumRegisters) load(vector(held_[i] = next++), i);
    }
  }

  void emit_rows(std::int64_t granule) {
    const Label row = L();
    // Each sum of a row has as many registers as it can, so that additions do not wait for one
    // another.
    const int sums = static_cast<int>(row_sums_.size());
    const int copies = sums > 0 ? kSumRegisters / sums : 1;
    for (int i = 0; i < sums * copies; ++i)
      vxorps(sum_register(i), sum_register(i), sum_register(i));
    xor_(ecx, ecx);
    if (copies > 1) emit_columns(kWidestVector, copies);
    for (const int width : {kWidestVector, 4, 1}) {
      emit_columns(width, 1);
      if (granule % width == 0) break;
    }
    for (int i = sums * copies - 1; i >= sums; --i)
      vaddps(sum_register(i - sums), sum_register(i - sums), sum_register(i));
    for (int i = 0; i < sums; ++i) add_lanes(sum_register(i), row_sums_[i]);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].strides.row_stride == 0) continue;
      mov(rax, operands_[i].strides.row_stride * item_size(operands_[i].dtype));
      with_pointer(i, [&](const auto& pointer) { add(pointer, rax); });
    }
    dec(rsi);
    jnz(row);
  }

  // Goes along a row for as long as `copies` more vectors of `width` columns remain.
  void emit_columns(int width, int copies) {
    width_ = width;
    Label end;
    lea(r8, ptr[rdx - width * copies]);
    cmp(rcx, r8);
    jg(end);
    const Label next = L();
    for (copy_ = 0; copy_ < copies; ++copy_) {
      for (std::size_t i = 0; i < program_.size(); ++i) emit_instruction(i);
      add(rcx, width);
    }
    cmp(rcx, r8);
    jle(next);
    L(end);
  }

  void emit_instruction(std::size_t index) {
    const Instruction& instruction = program_[index];
    std::array<Xmm, 3> in;
    for (int i = 0; i < std::ssize(instruction.arguments); ++i) {
      const int argument = instruction.arguments[i];
      if (argument >= inputs_) {
        in[i] = vector(registers_[argument - inputs_]);
      } else if (const auto held = held_.find(argument); held != held_.end()) {
        in[i] = vector(held->second);
      } else {
        load(in[i] = vector(kFirstScratch + i), argument);
      }
    }
    const Xmm out = vector(registers_[index]);
    const int value = inputs_ + static_cast<int>(index);
    const std::size_t result = inputs_ + (std::ranges::find(kept_, value) - kept_.begin());
    if (instruction.op == &kSum) return accumulate(in[0], result);
    compute(*instruction.op, out, in[0], in[1], in[2]);
    if (result < operands_.size()) store(out, result);
  }

  // One that holds no value which a later instruction reads.
  int free_register(std::size_t index) const {
    std::uint32_t taken = 0;
    for (const Instruction& later : program_.subspan(index + 1)) {
      for (const int argument : later.arguments) {
        if (argument >= inputs_ && std::cmp_less(argument - inputs_, index))
          taken |= 1U << registers_[argument - inputs_];
      }
    }
    return std::countr_one(taken);
  }

  // `out` may be any of the arguments.
  void compute(const Op& op, const Xmm& out, const Xmm& a, const Xmm& b, const Xmm& c) {
    const Xmm mask = vector(kFirstScratch + 2);
    if (&op == &kAdd) return vaddps(out, a, b);
    if (&op == &kSubtract) return vsubps(out, a, b);
    if (&op == &kMultiply) return vmulps(out, a, b);
    if (&op == &kDivide) return vdivps(out, a, b);
    if (&op == &kSqrt) return vsqrtps(out, a);
    if (&op == &kNegative) return vxorps(out, a, constant(kSignBit));
    if (&op == &kAbs) return vandps(out, a, constant(~kSignBit));
    if (&op == &kCast) return vandps(out, a, constant(1.0F));
    if (&op == &kBitwiseAnd) return vandps(out, a, b);
    if (&op == &kEqual) return vcmpeqps(out, a, b);
    if (&op == &kNotEqual) return vcmpneqps(out, a, b);
    if (&op == &kLess) return vcmpltps(out, a, b);
    if (&op == &kLessEqual) return vcmpleps(out, a, b);
    if (&op == &kWhere) return vblendvps(out, c, b, a);
    if (&op == &kRelu) {
      vcmpleps(mask, a, constant(0.0F));
      return vandnps(out, mask, a);
    }
    if (&op == &kChain) {
      vcmpeqps(mask, a, constant(0.0F));
      vmulps(out, a, b);
      return vandnps(out, mask, out);
    }
    // The processor's extremes give the second argument if either is NaN.
    const Xmm extreme = vector(kFirstScratch + 1);
    vcmpunordps(mask, a, a);
    &op == &kMaximum ? vmaxps(extreme, a, b) : vminps(extreme, a, b);
    vblendvps(out, extreme, a, mask);
  }

  void load(const Xmm& to, std::size_t operand) {
    const Address from = element(operand);
    const bool repeats = operands_[operand].strides.column_stride == 0;
    if (operands_[operand].dtype != DType::kBool)
      return repeats || width_ == 1 ? vbroadcastss(to, from) : vmovups(to, from);
    if (repeats || width_ == 1) {
      vpbroadcastb(to, from);
      vpsrld(to, to, 24);
    } else {
      vpmovzxbd(to, from);
    }
    vpcmpgtd(to, to, constant(0.0F));
  }

  void store(const Xmm& value, std::size_t operand) {
    const Address to = element(operand);
    if (operands_[operand].dtype != DType::kBool)
      return width_ == 1 ? vmovss(to, value) : vmovups(to, value);
    const Xmm bytes(kFirstScratch);
    const Xmm upper(kFirstScratch + 1);
    vextractf128(upper, Xbyak::Ymm(value.getIdx()), 1);
    vpackssdw(bytes, Xmm(value.getIdx()), upper);
    vpacksswb(bytes, bytes, bytes);
    vpabsb(bytes, bytes);
    if (width_ == 1) return vpextrb(to, bytes, 0);
    width_ == kWidestVector ? vmovq(to, bytes) : vmovd(to, bytes);
  }

  void accumulate(const Xmm& value, std::size_t result) {
    const Xmm other = vector(kFirstScratch + 1);
    if (operands_[result].strides.column_stride != 0) {
      load(other, result);
      vaddps(other, other, value);
      return store(other, result);
    }
    // The upper lanes of a narrow vector are zeros, as this makes all but the first of one element.
    if (width_ == 1) vinsertps(other, value, value, 0b1110);
    const auto place = std::ranges::find(row_sums_, result) - row_sums_.begin();
    const Xbyak::Ymm sum = sum_register(static_cast<int>(copy_ * std::ssize(row_sums_) + place));
    vaddps(sum, sum, Xbyak::Ymm((width_ == 1 ? other : value).getIdx()));
  }

  void add_lanes(const Xbyak::Ymm& lanes, std::size_t result) {
    const Xmm sum(lanes.getIdx());
    const Xmm other(kFirstScratch);
    vextractf128(other, lanes, 1);
    vaddps(sum, sum, other);
    vmovhlps(other, sum, sum);
    vaddps(sum, sum, other);
    vmovshdup(other, sum);
    vaddss(sum, sum, other);
    const Address total = element(result);
    vaddss(sum, sum, total);
    vmovss(total, sum);
  }

  static Xbyak::Ymm sum_register(int number) { return Xbyak::Ymm(kFirstSum + number); }

  void with_pointer(std::size_t operand, const auto& use) {
    operand < kPointers.size() ? use(kPointers[operand])
                               : use(qword[rsp + operand * sizeof(void*)]);
  }

  // Where an operand is at the present row and column. The address may use rax.
  Address element(std::size_t operand) {
    const Reg64 row = operand < kPointers.size() ? kPointers[operand] : rax;
    if (row == rax) with_pointer(operand, [&](const auto& pointer) { mov(rax, pointer); });
    const MachineOperand& given = operands_[operand];
    return given.strides.column_stride == 0
               ? ptr[row]
               : ptr[row + rcx * static_cast<int>(item_size(given.dtype))];
  }

  Xmm vector(int number) const {
    return Xmm(width_ == kWidestVector ? Xbyak::Operand::YMM : Xbyak::Operand::XMM, number);
  }

  std::span<const MachineOperand> operands_;
  std::span<const Instruction> program_;
  std::span<const int> kept_;
  int inputs_;
  int width_ = kWidestVector;          // The columns that each pass of the present loop takes.
  std::vector<int> registers_;         // One to an instruction.
  std::vector<std::size_t> row_sums_;  // The results that are one number to a row.
  std::map<int, int> held_;            // The register of each input that has one.
  int copy_ = 0;                       // Which of the vectors of a pass through the present loop.
  std::map<std::uint32_t, Label> constants_;
};

using Pages = std::shared_ptr<const Xbyak::CodeArray>;

// Clang's sanitizer reads the bytes before a function that is called through a pointer.
constexpr std::size_t kEntry = 64;

// The pages are never writable and executable at once. It is null if the system refuses them.
Pages executable_copy(std::string_view code) try {
  const auto pages =
      std::make_shared<Xbyak::CodeArray>(kEntry + code.size(), Xbyak::DontSetProtectRWE);
  pages->setSize(kEntry);
  pages->db(reinterpret_cast<const std::uint8_t*>(code.data()), code.size());
  pages->setProtectModeRE();
  return pages;
} catch (const Xbyak::Error&) {
  return nullptr;
}

// The layers of a model have the same loops, so each thread keeps the pages that it made last.
struct RecentPages : absl::flat_hash_map<std::string, Pages> {
  static constexpr std::size_t kMost = 512;
};

}  // namespace

bool can_make_machine_loops() {
  return once_per_isa(
      [] { return new bool(active_isa() >= Isa::kAvx2 && executable_copy("\xC3") != nullptr); });
}

bool suits_machine_loop(const Op& op, DType last_argument, DType dtype) {
  if (last_argument == DType::kBool)
    return &op == &kBitwiseAnd || (&op == &kCast && dtype == DType::kF32);
  const std::array ops = {&kAdd,  &kSubtract, &kMultiply, &kDivide,  &kSqrt,  &kNegative,
                          &kAbs,  &kEqual,    &kNotEqual, &kLess,    &kWhere, &kLessEqual,
                          &kRelu, &kChain,    &kMaximum,  &kMinimum, &kSum};
  return last_argument == DType::kF32 && std::ranges::count(ops, &op) > 0;
}

MachineLoop::MachineLoop(std::span<const MachineOperand> operands,
                         std::span<const Instruction> program, std::span<const int> kept,
                         std::int64_t granule) {
  alignas(64) std::array<std::uint8_t, 64 << 10> memory;
  const std::string code(Emitter(memory, operands, program, kept).emit(granule));
  auto& recent = per_thread<RecentPages>();
  if (recent.size() == RecentPages::kMost) recent.clear();
  Pages& pages = recent[code];
  if (!pages) pages = executable_copy(code);
  if (!pages) fail(ErrorKind::kOutOfMemory, "the system gives no memory for the code of a kernel");
  function_ = reinterpret_cast<decltype(function_)>(pages->getCode<std::uint8_t*>() + kEntry);
  pages_ = pages;
}

}  // namespace reel::internal::cpu
