#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "reel/core/base/fail.h"
#include "reel/core/base/small_vector.h"
#include "reel/core/base/start_up.h"
#include "reel/core/tensor/layout.h"
#include "reel/core/tensor/scalar.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {

struct Function;

// The Function of an op such as a loop. It never changes, and so is shared.
using Body = std::shared_ptr<const Function>;

// A setting of an op that is known without running anything, such as an axis.
using Attribute = std::variant<std::int64_t, double, bool, DType, Shape, Body>;

// The values of an op's attributes, in the order in which it declares them.
struct Attributes : SmallVector<Attribute, 2> {
  using SmallVector::SmallVector;

  std::int64_t integer(std::size_t i) const { return std::get<std::int64_t>((*this)[i]); }
  double real(std::size_t i) const { return std::get<double>((*this)[i]); }
  Scalar number(std::size_t i) const {
    return std::holds_alternative<double>((*this)[i]) ? Scalar(real(i)) : Scalar(integer(i));
  }
  bool flag(std::size_t i) const { return std::get<bool>((*this)[i]); }
  DType dtype(std::size_t i) const { return std::get<DType>((*this)[i]); }
  const Shape& integers(std::size_t i) const { return std::get<Shape>((*this)[i]); }
  const Function& body(std::size_t i) const { return *std::get<Body>((*this)[i]); }
};

struct AttributeSpec {
  enum Kind : std::uint8_t { kInteger, kReal, kNumber, kFlag, kDType, kIntegers, kBody };

  std::string_view name;
  Kind kind;  // A kNumber is an integer or a real.
};

// The dtypes that an op is defined for. kNumbers and kFloats take in the complex ones where
// the op keeps them whole, or `complex_rule` has a rule for it.
enum class Domain : std::uint8_t { kAny, kNumbers, kFloats, kIntegers };

// Throws kDTypeMismatch, in the name of `op`, if `dtype` is outside `domain`.
void check_domain(std::string_view op, Domain domain, DType dtype, bool takes_complex = false);

// Throws kDTypeMismatch, in the name of `op`, unless the two agree.
void check_same_dtype(std::string_view op, DType a, DType b);

// How an op's result depends on its floating-point inputs. Forward mode and complex numbers follow.
enum class Linearity : std::uint8_t {
  kNone,
  kJoint,  // Linear in all of them together, as a sum is.
  kEach,   // Linear in each of two, as a product is.
};

class Op;
struct BatchCall;
class Size;
class SizedCall;
using Types = SmallVector<TensorType, 1>;
using TypeRefs = SmallVector<const TensorType*, 4>;

// An op applied to arguments of known types: what a shape rule sees.
struct Call {
  const Op& op;
  const Attributes& attributes;
  std::span<const TensorType* const> inputs;

  const TensorType& type(std::size_t i) const { return *inputs[i]; }
  const Shape& shape(std::size_t i) const { return inputs[i]->shape; }
  DType dtype(std::size_t i) const { return inputs[i]->dtype; }

  // The dtype of the inputs from `first` up to `last`, which must agree and suit the op.
  DType common_dtype(std::size_t first = 0,
                     std::size_t last = std::numeric_limits<std::size_t>::max()) const;

  // Whether an input is of a half or a complex dtype that no kernel of the op would take.
  bool needs_other_dtypes() const;
  // The shape that all the inputs broadcast to.
  Shape broadcast_shape() const;

  // The integer attribute `i`, which must be an axis of the first input.
  std::size_t axis(std::size_t i) const;

  // Throws kShape unless input `i` has the shape `expected`.
  void expect_shape(std::size_t i, std::string_view role, const Shape& expected) const;

  template <typename... Parts>
  [[noreturn]] void fail(ErrorKind kind, const Parts&... parts) const;
};

enum class OpKind : std::uint8_t {
  kGeneral,
  kElementwise,  // Broadcasts its inputs, and reads only the matching element of each.
  kReduction,    // Combines the elements along the axes of attribute 0.
  kView,         // Shares its input's storage.
};

constexpr bool is_loop(OpKind kind) {
  return kind == OpKind::kElementwise || kind == OpKind::kReduction;
}

// An operand of a kernel that runs on the host: dense, from `data` on.
struct HostOperand {
  const TensorType* type;
  std::byte* data;
};

struct OpSpec {
  static constexpr int kVariadic = -1;

  std::string_view name;
  OpKind kind = OpKind::kGeneral;
  int arity = 1;
  std::vector<AttributeSpec> attributes;
  Domain domain = Domain::kAny;
  Linearity linearity = Linearity::kNone;

  // Checks a call, and gives its results' types. Kernels rely on it, and check only indices.
  Types (*infer)(const Call& call) = nullptr;

  // Of a view: the result's layout, or nothing where the input must be made dense first.
  std::optional<Layout> (*view)(const Attributes&, const Layout& input,
                                const Shape& result) = nullptr;

  // The op on a whole batch of examples, for vmap. An elementwise op needs none, nor a fused one.
  Tensors (*batch)(const BatchCall& call) = nullptr;

  // Of an op whose result has extents of its own making, as a convolution's has: their formulas.
  std::vector<Size> (*sizes)(const SizedCall& call) = nullptr;
  // Of a reduction: the elementwise op that merges two partial results.
  const Op* combine = nullptr;

  // Of a fused op: the same results from simpler ops. It stands in for a missing kernel or
  // derivative rule.
  Tensors (*decompose)(const Attributes&, std::span<const Tensor> inputs) = nullptr;

  // Of an op made of products: how many multiplications it takes.
  double (*terms)(const Call& call) = nullptr;

  // Of a user's op: its kernel, which takes the inputs and then the results.
  void (*run_on_host)(const Op& op, const Attributes&, std::span<const HostOperand>) = nullptr;

  // Whether it only moves or converts elements, so that its kernel takes half and complex ones.
  bool moves_elements = false;

  // Whether its decomposition takes complex numbers, and so is its rule for them.
  bool decomposes_complex = false;
  // Whether its kernels, its decomposition and its derivative rule all take complex numbers whole.
  bool keeps_complex = false;
  // Whether its decomposition is only a way to compute it. History then holds the op itself, with
  // its own derivative rule, and so does an export.
  bool stays_whole = false;
  // Whether it runs the Functions among its attributes, as a loop or a branch does.
  bool is_control = false;
  // Whether only a pass makes it, so that no file holds it.
  bool is_plan_only = false;
  // Whether the results have no history, whatever the inputs have.
  bool stops_gradient = false;

  // Whether the kernel can throw for some values of its inputs.
  bool can_fail = false;

  // Whether result i may be written over input i.
  bool updates_in_place = false;

  bool takes_any_dtype() const {
    return moves_elements || is_control || kind == OpKind::kView || run_on_host != nullptr;
  }
};

// What the names of users' ops start with, and no built-in one's ever will.
inline constexpr std::string_view kUserOpPrefix = "user.";

// A primitive. Constructing one enters it in the registry, where it stays.
class Op : public OpSpec {
 public:
  explicit Op(OpSpec spec);
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  static const Op* named(std::string_view name);
  static std::vector<const Op*> all();

  // Counts from 0, for tables that have a row to an op.
  std::size_t index() const { return index_; }

  // The shape rule, with the checks that every op shares.
  Types result_types(const Attributes& values, std::span<const TensorType* const> inputs) const;

 private:
  std::size_t index_;
};

inline bool Call::needs_other_dtypes() const {
  for (const TensorType* input : inputs) {
    if (is_half(input->dtype) || (is_complex(input->dtype) && !op.keeps_complex))
      return !op.takes_any_dtype();
  }
  return false;
}

template <typename... Parts>
void Call::fail(ErrorKind kind, const Parts&... parts) const {
  internal::fail(kind, op.name, ": ", parts...);
}

// Something that a layer knows about each op, such as its kernel or its derivative.
template <typename Row>
class OpTable {
 public:
  Row& operator[](const Op& op) {
    if (op.index() >= rows_.size()) rows_.resize(op.index() + 1);
    std::optional<Row>& row = rows_[op.index()];
    return row ? *row : row.emplace();
  }
  const Row* find(const Op& op) const {
    if (op.index() >= rows_.size()) return nullptr;
    const std::optional<Row>& row = rows_[op.index()];
    return row ? &*row : nullptr;
  }

 private:
  std::vector<std::optional<Row>> rows_;
};

}  // namespace reel::internal
