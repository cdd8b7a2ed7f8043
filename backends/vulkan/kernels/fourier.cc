// Fourier transforms by Stockham's method, with a launch for each factor of the length and a thread
// for each butterfly. A length with a prime factor above 7 is a convolution, by Bluestein's method.

#include <array>
#include <cmath>

#include "reel/backends/vulkan/codegen/inexact.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/base/smooth_numbers.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// exp(-2 pi i k / n), and exp(-pi i k k / n). Whole quarter turns are taken out in integers.
constexpr std::string_view kUnitRoots = R"(
C unit_root(uint k, uint n) {
  uint quarters = uint(4.0 * T(k) / T(n) + 0.5);
  T angle = 1.5707963267948966 * divide_T(T(int(4u * k - quarters * n)), T(n));
  C root = C(cos_T(angle), -sin_T(angle));
  if ((quarters & 1u) != 0u) root = C(root.y, -root.x);
  return (quarters & 2u) != 0u ? -root : root;
}
C chirp_at(uint k, uint n) {
  uint square = 0u;
  for (int bit = findMSB(k); bit >= 0; --bit) square = (2u * square + (k >> bit & 1u) * k) % (2u * n);
  return unit_root(square, 2u * n);
})";

// Declares `load(row, t)` or `store(row, k, value)` for a pass.
using DeclareEnd = absl::FunctionRef<void(Shader&)>;

class FourierLaunches {
 public:
  FourierLaunches(LaunchList& list, const Step& step)
      : list_(list),
        step_(step),
        inputs_(step.inputs[0].layout.shape[-1]),
        outputs_(step.results[0].layout.shape[-1]),
        length_(std::max(inputs_, outputs_)),
        padded_(next_smooth(length_) == length_ ? length_ : next_smooth(inputs_ + outputs_ - 1)),
        rows_(step.inputs[0].layout.count() / inputs_),
        dtype_((step.op == &kRfft ? step.results : step.inputs)[0].layout.dtype),
        roots_(table(padded_, "unit_root(i, padded)")) {}

  void add() {
    if (next_smooth(length_) == length_) {
      return add_passes(
          rows_, [&](Shader& s) { declare_signal(s, "value"); },
          [&](Shader& s) { declare_result(s, "value"); });
    }
    const Operand chirp = table(length_, "chirp_at(i, extent)");
    const Operand kernel = table(padded_,
                                 "i < outputs || padded - i < inputs ? shrunk(conjugate(chirp_at(i "
                                 "< outputs ? i : padded - i, extent)), T(padded)) : C(0.0)");
    const Operand filter = list_.scratch({dtype_, {padded_}});
    add_passes(
        1, [&](Shader& s) { declare_load(s, kernel); },
        [&](Shader& s) { declare_store(s, filter); });
    // Between two conjugates, a transform is its inverse.
    const Operand filtered = list_.scratch({dtype_, {rows_, padded_}});
    add_passes(
        rows_,
        [&](Shader& s) {
          s.input("chirp", chirp);
          declare_signal(s, "times(value, chirp(t))");
        },
        [&](Shader& s) {
          s.input("response", filter);
          declare_store(s, filtered, "conjugate(times(value, response(k)))");
        });
    add_passes(
        rows_, [&](Shader& s) { declare_load(s, filtered); },
        [&](Shader& s) {
          s.input("chirp", chirp);
          declare_result(s, "times(conjugate(value), chirp(k))");
        });
  }

 private:
  Shader new_shader() const {
    Shader shader = inexact_shader(list_, dtype_);
    shader.integers(
        {{"extent", length_}, {"padded", padded_}, {"inputs", inputs_}, {"outputs", outputs_}});
    return shader;
  }

  // `value` is GLSL for element i.
  Operand table(std::int64_t count, std::string_view value) const {
    Operand result = list_.scratch({dtype_, {count}});
    Shader shader = new_shader();
    shader.output("result", result);
    shader.declare(kUnitRoots);
    std::move(shader).launch_each(count, to_text("\n  set_result(i, ", value, ");"), Width::kOne,
                                  8);
    return result;
  }

  bool is_inverse() const {
    return step_.op == &kFft ? step_.attributes.flag(1) : step_.op == &kIrfft;
  }

  // GLSL for frequency `k` of a real transform. One that is its own mirror image is real.
  std::string weighed(std::string_view k) const {
    return to_text("value = ", k, " == 0 || 2 * ", k, " == extent ? from_real(value.x) : value",
                   step_.attributes.flag(1) ? " * 2.0; " : "; ");
  }

  void declare_signal(Shader& shader, std::string_view loaded) const {
    shader.input("x", step_.inputs[0]);
    shader.declare(to_text("C load(int row, int t) { if (t >= inputs) return C(0.0); C value = ",
                           step_.op == &kRfft ? "from_real" : "", "(x(row * inputs + t)); ",
                           step_.op == &kIrfft ? weighed("t") : "",
                           is_inverse() ? "value = conjugate(value); " : "", "return ", loaded,
                           "; }"));
  }

  void declare_result(Shader& shader, std::string_view stored) const {
    shader.output("result", step_.results[0]);
    shader.number("scale",
                  std::pow(length_, -0.5 * static_cast<double>(step_.attributes.integer(0))),
                  shader.dtype());
    const char* finished = is_inverse() ? "conjugate(value)" : "value";
    shader.declare(to_text(
        "void store(int row, int k, C value) { if (k >= outputs) return; value = scale * ", stored,
        "; ", step_.op == &kRfft ? weighed("k") : "", "set_result(row * outputs + k, ",
        step_.op == &kIrfft ? "value.x" : finished, "); }"));
  }

  static void declare_load(Shader& shader, const Operand& from) {
    shader.input("x", from);
    shader.declare("C load(int row, int t) { return x(row * padded + t); }");
  }

  static void declare_store(Shader& shader, const Operand& to, std::string_view stored = "value") {
    shader.output("result", to);
    shader.declare(to_text("void store(int row, int k, C value) { set_result(row * padded + k, ",
                           stored, "); }"));
  }

  void add_passes(std::int64_t rows, DeclareEnd first, DeclareEnd last) const {
    std::vector<int> radices = radices_of(padded_);
    if (radices.empty()) radices = {1};
    // Passes write these in turn.
    std::array<Operand, 2> buffers;
    std::int64_t stride = 1;
    for (std::size_t pass = 0; pass < radices.size(); stride *= radices[pass++]) {
      Shader shader = new_shader();
      const bool is_last = pass + 1 == radices.size();
      if (pass < buffers.size() && !is_last)
        buffers[pass] = list_.scratch({dtype_, {rows, padded_}});
      pass == 0 ? first(shader) : declare_load(shader, buffers[(pass + 1) % 2]);
      is_last ? last(shader) : declare_store(shader, buffers[pass % 2]);
      shader.input("roots", roots_);
      shader.divisor("butterflies", padded_ / radices[pass]);
      shader.divisor("stride", stride);
      shader.declare(to_text("#define RADIX ", radices[pass]));
      std::move(shader).launch_each(rows * padded_ / radices[pass], R"(
  int row = over_butterflies(i), place = i - row * butterflies, start = over_stride(place) * stride;
  C z[RADIX], turns[RADIX];
  [[unroll]] for (int j = 0; j < RADIX; ++j) {
    z[j] = load(row, place + j * butterflies);
    turns[j] = roots(j * butterflies);
  }
  [[unroll]] for (int k = 0; k < RADIX; ++k) {
    C total = z[0];
    [[unroll]] for (int j = 1; j < RADIX; ++j) total += j * k % RADIX == 0 ? z[j] : times(z[j], turns[j * k % RADIX]);
    store(row, place - start + RADIX * start + k * stride, k == 0 ? total : times(total, roots(start * k)));
  })",
                                    Width::kOne, radices[pass]);
    }
  }

  LaunchList& list_;
  const Step& step_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  std::int64_t length_;
  std::int64_t padded_;
  std::int64_t rows_;
  DType dtype_;
  Operand roots_;
};

}  // namespace

void add_fourier_kernels(KernelTable& table) {
  for (const Op* op : {&kFft, &kRfft, &kIrfft})
    table[*op] = {
        [](LaunchList& list, const FusedStep& step) { FourierLaunches(list, step).add(); }};
}

}  // namespace reel::internal::vulkan
