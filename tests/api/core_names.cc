#include <array>
#include <set>
#include <span>

#include "names.h"

namespace reel::api {
namespace {

void use_dtypes() {
  std::string names;
  for (const DType dtype :
       {DType::kBool, DType::kU8, DType::kI8, DType::kU32, DType::kI32, DType::kI64, DType::kF16,
        DType::kBF16, DType::kF32, DType::kF64, DType::kComplex64, DType::kComplex128})
    names += printed(dtype) + ' ';
  CHECK(names == "bool u8 i8 u32 i32 i64 f16 bf16 f32 f64 complex64 complex128 ");
  CHECK(scalar(Float16(2)).dtype() == DType::kF16 && scalar(BFloat16(2)).item<BFloat16>() == 2.0F);
}

void use_errors() {
  const std::set kinds = {ErrorKind::kShape,         ErrorKind::kNotBroadcastable,
                          ErrorKind::kDTypeMismatch, ErrorKind::kInvalidArgument,
                          ErrorKind::kIndex,         ErrorKind::kGradient,
                          ErrorKind::kTrace,         ErrorKind::kDevice,
                          ErrorKind::kOutOfMemory,   ErrorKind::kFile,
                          ErrorKind::kCommunication, ErrorKind::kSingular};
  CHECK(kinds.size() == 12);
  const Error error(ErrorKind::kFile, "cause");
  CHECK(error.kind() == ErrorKind::kFile && error.what() == std::string("cause"));
  CHECK(version() >= "1");
}

void use_devices() {
  CHECK(printed(Device::vulkan(1)) == "vulkan:1" && Device::vulkan(1).index() == 1);
  set_default_device(Device::cpu());
  set_num_threads(2);
  CHECK(ones({}).device() == Device::cpu());
  static_assert(requires { vulkan_devices().size(); });
}

void use_shapes() {
  const Shape shape = {2, 4, 5};
  CHECK(shape[1] == 4 && shape.size() == 3 && printed(shape) == "[2,4,5]");
  CHECK(element_count(shape) == 40 && byte_count(shape, DType::kF32) == 160);
  const auto strides = row_major_strides(shape);
  CHECK(strides == Shape{20, 5, 1} && element_offset({1, 1, 1}, strides) == 26);
  CHECK(unravel_index(26, shape) == Shape{1, 1, 1} && flatten_shape(shape, 1, -1) == Shape{2, 20});
  CHECK(broadcast_shapes({2, 1}, {3}) == Shape{2, 3} &&
        broadcast_strides({3}, {2, 3}) == Shape{0, 1});
  const auto fan = fans(shape);
  CHECK(can_reshape(shape, {-1, 8}) && fan.in == 20 && fan.out == 10);
}

// What a Tensor and a Variable share, for one that holds [[1, 2]].
void use_accessors(const auto& t) {
  CHECK(t.shape() == Shape{1, 2} && t.dtype() == DType::kF32 && t.device() == Device::cpu());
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

  const Tensor t = scalar(2.0F).to(Device::cpu());
  save_npy(t, scratch("t.npy"));
  save_tensors(TensorMap{{"t", t}}, scratch("t.safetensors"));
  CHECK(load_npy(scratch("t.npy")).item<float>() == 2 &&
        totals(load_tensors(scratch("t.safetensors")).at("t"), 2));
}

void use_variables() {
  use_accessors(Variable(tensor<float>({{1, 2}})));
  const Variable w(scalar(1.0F), {.trainable = false, .name = "w"});
  const Variable other = w.clone();
  w.assign(w + 1);
  w.set_trainable(true);
  w.to(DType::kF64);
  w.to(Device::cpu());
  CHECK(w.item<double>() == 2 && totals(other.value(), 1) && w.trainable() && w.name() == "w");
}

void use_generators() {
  manual_seed(3);
  const Generator own(3, 0);
  const Shape shape = {4};
  CHECK(allclose(rand(shape), rand(shape, own)) && allclose(randn(shape), randn(shape, own)));
  CHECK(totals(randint(0, 9, shape) != randint(0, 9, shape, own), 0));
  CHECK(totals(randperm(4) != randperm(4, own), 0));
  CHECK(totals(categorical(zeros(shape)) != categorical(zeros(shape), own), 0));
  CHECK(own.seed() == 3 && own.position() == 5 && default_generator().position() == 5);
  CHECK(is_shaped(rand_like(ones(shape)) + randn_like(ones(shape)), shape));
}

void use_archives() {
  save_npz({{"x", ones({2})}}, scratch("x.npz"));
  CHECK(totals(load_npz(scratch("x.npz"), {.max_bytes = 1000}).at("x"), 2));
}

}  // namespace

void use_core_names() {
  use_archives();
  use_dtypes();
  use_errors();
  use_devices();
  use_shapes();
  use_tensors();
  use_variables();
  use_generators();
}

}  // namespace reel::api
