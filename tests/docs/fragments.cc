// The manual's code, and the names that it takes for granted.

#include <iostream>

#include "reel/lm.h"
#include "reel/mpi.h"
#include "reel/onnx.h"
#include "reel/reel.h"
using namespace reel;

extern Tensor x, y, b, xs, ys, mask, indices, loss, features, images, labels, test_images,
    test_labels;
extern Variable w;
extern Gradients gradients;
extern std::vector<float> values;
extern std::vector<Variable> matrices, biases;
extern nn::Sequential model, target;
extern std::vector<nn::TransformerEncoderLayer> blocks;
extern optim::AdamW optimizer;
extern Trainer trainer;
extern data::Loader train;
extern data::LocalSample sample;
extern std::vector<data::LocalSample> samples;
extern std::filesystem::path path;
Tensor f(const Tensor& input);
Tensor error_of(const Tensor& weight, const Tensor& input, const Tensor& wanted);

#include "tests/docs/fragments.inc"
