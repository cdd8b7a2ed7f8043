#include <array>
#include <complex>
#include <set>
#include <span>

#include "names.h"

namespace reel::api {
namespace {

void use_dtypes() {
  std::int64_t bytes = 0;
  for (const DType dtype :
       {DType::kBool, DType::kU8, DType::kI8, DType::kU32, DType::kI32, DType::kI64, DType::kF16,
        DType::kBF16, DType::kF32, DType::kF64, DType::kComplex64, DType::kComplex128})
    bytes += item_size(dtype);
  CHECK(bytes == 59 && printed(DType::kBF16) == "bf16");
  static_assert(is_integer(DType::kU8) && is_floating(DType::kF16) &&
                is_complex(DType::kComplex64));
  static_assert(Element<Float16> && !Element<short> && dtype_of<BFloat16> == DType::kBF16);
  CHECK(Float16(1).bits() == 0x3C00 && BFloat16::from_bits(0x4000) == 2.0F);

  const Scalar three = 3;
  CHECK(TensorOrScalar(three).is_scalar() && TensorOrScalar(3).scalar().real() == 3);
  CHECK(totals(TensorOrScalar(ones({2})).tensor(), 2));
  CHECK(three.is_integer() && three.integer() == 3 && three.dtype() == DType::kI32);
  CHECK(Scalar(Float16(2)).real() == 2 && Scalar(std::complex<float>(0, 4)).imag() == 4);
  CHECK(printed(three) == "3");
}

void use_errors() {
  const std::set kinds = {ErrorKind::kShape,         ErrorKind::kNotBroadcastable,
                          ErrorKind::kDTypeMismatch, ErrorKind::kInvalidArgument,
                          ErrorKind::kIndex,         ErrorKind::kGradient,
                          ErrorKind::kTrace,         ErrorKind::kDevice,
                          ErrorKind::kOutOfMemory,   ErrorKind::kFile,
                          ErrorKind::kCommunication};
  CHECK(kinds.size() == 11);
  const Error error(ErrorKind::kFile, "cause");
  CHECK(error.kind() == ErrorKind::kFile && error.what() == std::string("cause"));
  CHECK(version() >= "1");
}

void use_devices() {
  const Device gpu = Device::named("vulkan:1");
  CHECK(gpu == Device::vulkan(1) && gpu.index() == 1 && !gpu.is_cpu() &&
        printed(gpu) == "vulkan:1");
  set_default_device(Device::cpu());
  set_num_threads(2);
  CHECK(default_device().is_cpu() && num_threads() == 2);

  using Type = DeviceInfo::Type;
  const DeviceInfo info{
      .device = gpu, .name = "a", .type = Type::kDiscrete, .memory_bytes = 1, .features = {"f64"}};
  CHECK(std::set{info.type, Type::kIntegrated, Type::kOther, Type::kSoftware}.size() == 4);
  static_assert(std::same_as<decltype(vulkan_devices()), std::vector<DeviceInfo>>);
}

void use_shapes() {
  Shape shape = std::vector{2, 3};
  shape[-1] = 4;
  shape.push_back(5);
  CHECK(std::as_const(shape)[1] == 4 && shape.size() == 3 && printed(shape) == "[2,4,5]");
  CHECK(element_count(shape) == 40 && byte_count(shape, DType::kF32) == 160);
  const Strides strides = row_major_strides(shape);
  CHECK(strides == Shape{20, 5, 1} && element_offset({1, 1, 1}, strides) == 26);
  CHECK(unravel_index(26, shape) == Shape{1, 1, 1} && flatten_shape(shape, 1, -1) == Shape{2, 20});
  CHECK(broadcast_shapes({2, 1}, {3}) == Shape{2, 3} &&
        broadcast_strides({3}, {2, 3}) == Shape{0, 1});
  const Fans fan = fans(shape);
  CHECK(can_reshape(shape, {-1, 8}) && fan.in == 20 && fan.out == 10);
  for (const Axes& axes : {Axes(1), Axes{1}, Axes(std::vector{1}), Axes(Shape{1})})
    CHECK(axes.size() == 1 && *axes.begin() == axes.end()[-1]);
  const TensorType type{.dtype = DType::kF64, .shape = {3}};
  CHECK(type.count() == 3 && type.bytes() == 24 && type != TensorType() &&
        printed(type) == "f64[3]");
}

// What a Tensor and a Variable share, for one that holds [[1, 2]].
void use_accessors(const auto& t) {
  CHECK(t.shape() == Shape{1, 2} && t.dtype() == DType::kF32 && t.device().is_cpu());
  CHECK(t.rank() == 2 && t.size() == 2 && t.size(-1) == 2 && t.template is<float>());
  std::array<float, 2> out{};
  t.copy_to(out);
  CHECK(out[1] == 2 && t.template to_vector<float>()[1] == 2 && totals(t[0], 3));
}

void use_tensors() {
  const std::vector<float> list = {1, 2};
  const std::array<float, 2> array = {1, 2};
  const std::span<const float> span = list;
  for (const Tensor& t : {tensor(list), tensor(array), tensor(span), tensor<float>({1, 2})})
    CHECK(printed(t) == "[1., 2.] f32[2]");
  for (const Tensor& t :
       {tensor(list, {1, 2}), tensor(array, {1, 2}), tensor(span, {1, 2}),
        tensor<float>({1, 2}, {1, 2}), tensor<float>({{1, 2}}), from_buffer(list.data(), {1, 2}),
        from_buffer(list.data(), {1, 2}, [](const float*) {})})
    use_accessors(t);

  Tensor t;
  CHECK(!t.defined());
  t = scalar(2.0F).to(Device::cpu());
  save_npy(t, scratch("t.npy"));
  save_tensors(TensorMap{{"t", t}}, scratch("t.safetensors"));
  CHECK(load_npy(scratch("t.npy")).item<float>() == 2 &&
        totals(load_tensors(scratch("t.safetensors")).at("t"), 2));
}

void use_variables() {
  use_accessors(Variable(tensor<float>({{1, 2}})));
  const Variable w(scalar(1.0F), VariableOptions{.trainable = false, .name = "w"});
  const Variable other = w.clone();
  w.assign(w + 1);
  w.set_trainable(true);
  w.set_name("v");
  w.to(DType::kF64);
  w.to(Device::cpu());
  CHECK(w.item<double>() == 2 && totals(other.value(), 1) && w.trainable() && w.name() == "v");
  const NamedVariable named{.name = "w", .variable = w};
  CHECK(named.variable.aliases(w) && !other.aliases(w));
}

void use_generators() {
  manual_seed(3);
  const Generator own(3, 0);
  const Shape shape = {4};
  CHECK(allclose(rand(shape), rand(shape, own)) && allclose(randn(shape), randn(shape, own)));
  CHECK(totals(randint(0, 9, shape) != randint(0, 9, shape, own), 0));
  CHECK(totals(randperm(4) != randperm(4, own), 0));
  CHECK(totals(categorical(zeros(shape)) != categorical(zeros(shape), own), 0));
  CHECK(own.seed() == 3 && own.position() == 5 && !own.aliases(default_generator()));
  own.reset(4);
  CHECK(is_shaped(rand_like(ones(shape)) + randn_like(ones(shape)), shape) && own.position() == 0);
}

}  // namespace

void use_core_names() {
  use_dtypes();
  use_errors();
  use_devices();
  use_shapes();
  use_tensors();
  use_variables();
  use_generators();
}

}  // namespace reel::api
