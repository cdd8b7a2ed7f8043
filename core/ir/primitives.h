#pragma once

#include "reel/core/ir/op.h"

// Every built-in primitive, with its inputs and then its attributes. Each is defined in the file of
// its family: under ops/, or random.cc.
namespace reel::internal {

// creation
extern const Op kScalar;  // (; value, dtype)
extern const Op kIota;    // (; count, dtype): 0, 1, ..., count - 1

// random: `position` is a generator's seed and draw number, as u32[4]. If it has leading axes, so
// has the shape, and each part of the result takes its own part of its own position's stream.
extern const Op kUniform;  // (position; shape, dtype)
extern const Op kNormal;   // (position; shape, dtype)

// arithmetic
extern const Op kAdd, kSubtract, kMultiply, kDivide, kRemainder, kPow, kMaximum, kMinimum;
extern const Op kNegative, kAbs, kSign, kFloor, kRound;
extern const Op kChain;  // (d, p): d * p, but 0 wherever d is 0, whatever p is

// logic
extern const Op kEqual, kNotEqual, kLess, kLessEqual, kBitwiseAnd;
extern const Op kWhere;  // (condition, a, b)

// conversion
extern const Op kCast;  // (x; dtype), neither of them complex
extern const Op kCopy;  // (x): the same values, in a dense layout

// complex
extern const Op kReal, kImag;
extern const Op kComplex;  // (real, imag)

// math
extern const Op kExp, kExpm1, kLog, kLog1p, kSqrt, kErf;

// special functions
extern const Op kErfc, kErfinv, kLgamma, kDigamma;

// trigonometry
extern const Op kSin, kCos, kTanh, kAtan2, kHypot;

// activations
extern const Op kSigmoid, kRelu;
extern const Op kGelu, kGeluSlope;  // The second is the derivative of the first.
extern const Op kSilu, kSiluSlope;  // So it is here.

// reduction: (x; axes, keepdims)
extern const Op kSum, kProd, kMax, kMin;

// scan, along the last axis
extern const Op kCumsum, kCumprod;

// shaping
extern const Op kReshape, kBroadcastTo;  // (x; shape)
extern const Op kTranspose;              // (x; axes)
extern const Op kStopGradient;           // (x)

// slicing, with Python's bounds, which may count from the end and are clipped to the axis
extern const Op kSlice;    // (x; axis, start, stop, step)
extern const Op kUnslice;  // (x; axis, start, stop, step, extent): x, among zeros

// The positions that the bounds of those two pick along an axis of `extent`.
struct SlicePositions {
  SlicePositions(const Attributes& attributes, std::int64_t extent);

  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};

// joining
extern const Op kConcat;  // (x...; axis)

// windows: the first makes two axes of one, along a window and across them, and the second sums
// them back into one
extern const Op kWindows;     // (x; axis, size, stride, dilation)
extern const Op kOverlapAdd;  // (x; axis, extent, stride, dilation)

// sorting, along the last axis
extern const Op kTopIndices;  // (x; k, largest)

// indexing, along the last axis but one. The indices' last extent is 1 where they move whole rows,
// as those of kTake always do.
extern const Op kTake, kTakeAlongAxis;  // (x, indices)
extern const Op kScatter;               // (updates, indices; extent): written in turn over zeros
extern const Op kScatterAdd;            // (updates, indices; extent): summed into zeros
extern const Op kPut;                   // (x, updates, indices; distinct): written in turn over x
extern const Op kPutAdd;                // (x, updates, indices): added in turn to x
extern const Op kPutMax;                // (x, updates, indices): the largest of x and them
extern const Op kOneHot;                // (labels; classes): bool, with a new last axis

// product
// One of the two may be of a half type while the other is f32, which the result then is.
extern const Op kMatmul;  // (a, b; transpose_a, transpose_b)

// quantised weights: `blocks` are u8, in the format that GGUF gives the number `format`
extern const Op kDequantize;       // (blocks; format): f32
extern const Op kQuantizedMatmul;  // (a, blocks; format, transpose_b, may_round)

// linear algebra, on the last two axes. An op that can meet a matrix with no answer also gives a
// bool for each matrix, which says whether it did, and finite numbers in place of the answer.
extern const Op kSolve;            // (a, b; adjoint): x, or zeros, and whether `a` is singular
extern const Op kSolveTriangular;  // (a, b; lower, unit_diagonal)
extern const Op kCholesky;         // (a): the lower factor, or the identity, and whether it failed
// (a; full_pivoting): both factors in one matrix, the orders of the rows and of the columns that
// they multiply to, and the sign of those two permutations
extern const Op kLu;
extern const Op kQr;          // (a; pivoting): the thin q, r, and the order of the columns
extern const Op kEigh, kEig;  // (a; vectors): the values in ascending order, and any vectors
extern const Op kSvd;         // (a; vectors): the values in descending order, and any thin u and v
extern const Op kDet, kSlogdet, kMatrixExp;
extern const Op kCofactors;  // (a): the derivative of the determinant by each element
extern const Op kPinv;       // (a; rtol): a negative `rtol` stands for the default
// (failed; fault, side): true. It fails if any of the bools is, each of which stands for a matrix.
extern const Op kCheckMatrices;

// Matrices with no longer side than this have kernels that take a batch across vector lanes.
inline constexpr int kSmallSide = 8;

// Fourier transforms, along the last axis. Each divides by the length to the power `roots / 2`. The
// real ones are each other's transposes, and with `doubles` they count each frequency twice that
// has a mirror image.
extern const Op kFft;    // (z; roots, inverse)
extern const Op kRfft;   // (x; roots, doubles)
extern const Op kIrfft;  // (z; roots, doubles, length)

// convolution, of images [batch, height, width, channels] with weights [height, width, in, out].
// Each is bilinear, and the transpose of the others. `size` is the result's height and width, and
// what lies outside an image is zero. With several groups, `in` counts the channels of one.
extern const Op kConvolution;           // (x, weight; size, stride, padding, dilation, groups)
extern const Op kConvolutionTranspose;  // (y, weight; the same): like x
extern const Op kConvolutionWeight;     // (x, y; the same): like the weight

// pooling, of such images, in windows of `size`
extern const Op kMaxPool;          // (x; size, stride, padding, dilation)
extern const Op kMaxPoolBackward;  // (x, incoming; the same)
extern const Op kAvgPool;          // (x; the same, counts_padding)

// attention, of [batch, positions, heads, depth]. ops/nn/attention_ops.h has the optional inputs.
extern const Op kAttention;  // (query, key, value, ...; scale, causal, dropout)
extern const Op
    kAttentionBackward;  // (query, key, value, incoming, ...; the same): three gradients

// normalization, all along the last axis
extern const Op kSoftmax, kLogSoftmax;
extern const Op kLayerNorm;          // (x, weight, bias; epsilon)
extern const Op kLayerNormBackward;  // (x, weight, incoming; epsilon): the three gradients

// recurrence: one layer in one direction, as ops/nn/recurrence.h describes it
extern const Op kRecurrence;

// control: ops/control/operands.h says how the operands of the first three reach their bodies
extern const Op
    kScan;  // (carries..., sequences..., others...; body, carries, sequences, turns, reverse)
extern const Op kWhile;  // (goes_on, carries..., others...; body, max_turns)
extern const Op kCond;   // (predicate, operands...; if_true, if_false)
// (operands...; body): both call their body, and their gradients compute its values again. A plan
// takes the ops of the first for its own, and keeps those of the second apart.
extern const Op kCheckpoint, kRecompute;
// (result, arguments..., others...; backward): the result, whose gradient `backward` turns into
// those of the arguments. It takes the op's operands and then that gradient.
extern const Op kCustomVjp;
// (value, earlier): what a Variable holds after an assignment. Its gradient goes to the earlier
// one.
extern const Op kAssigned;

// Indices that are out of range for every axis. A composite op picks one where it has no answer, so
// that the op which reads it fails, eagerly or in a graph, with a message that names the cause.
inline constexpr std::int32_t kNegativeRow = std::numeric_limits<std::int32_t>::min() + 1;
inline constexpr std::int32_t kNoDistribution = kNegativeRow + 1;
inline constexpr std::int32_t kOtherCase = kNegativeRow + 2;
inline constexpr std::int32_t kOutsideSlice = kNegativeRow + 3;
inline constexpr std::int32_t kNegativeId = kNegativeRow + 4;
inline constexpr std::int32_t kNoProbability = kNegativeRow + 5;
inline constexpr std::int32_t kTooFewWeights = kNegativeRow + 6;
inline constexpr std::int32_t kOffsetsOutOfOrder = kNegativeRow + 7;

// `cast`, for the code below ops/, which defines it.
Tensor converted(const Tensor& x, DType dtype);

// Computes an op on complex tensors from real ops on their parts. So the only kernels that meet a
// complex number are those of `real`, `imag` and `make_complex`, and of ops that say they take one.
using ComplexRule = Tensors (*)(const Op& op, const Attributes& attributes,
                                std::span<const Tensor> inputs);

// The op's rule, or null if it takes real numbers only.
ComplexRule complex_rule(const Op& op);

// What a kernel, or a device's next read, throws for a bad index.
[[noreturn]] void fail_index(const Op& op, std::int64_t index, std::int64_t extent);

// What they throw for `check_matrices`, given its fault, the shape of the matrices, and the first
// that failed.
[[noreturn]] void fail_matrix(std::int64_t fault, const Shape& shape, std::int64_t matrix);

}  // namespace reel::internal
