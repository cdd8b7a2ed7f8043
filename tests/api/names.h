#pragma once

#include <cmath>
#include <filesystem>
#include <sstream>
#include <string>

#include "reel/lm.h"
#include "reel/mpi.h"
#include "reel/onnx.h"
#include "reel/reel.h"

// A program that uses the names that the manual shows. A line of it changes only together with an
// upgrade step in CHANGELOG.md. It needs no test library, so that it also builds against the
// package.
namespace reel::api {

void use_core_names();
void use_op_names();
void use_science_names();
void use_autograd_names();
void use_graph_names();
void use_layer_names();
void use_training_names();
void use_data_names();
void use_extension_names();
void use_language_names();

void report(bool holds, const char* file, int line, const char* text);
#define CHECK(...) ::reel::api::report((__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

// Whether the elements of `t` add up to `expected`.
inline bool totals(const Tensor& t, double expected) {
  return std::abs(sum(cast(t, DType::kF64)).item<double>() - expected) < 1e-4;
}

inline bool is_shaped(const Tensor& t, const Shape& shape) { return t.shape() == shape; }

std::string printed(const auto& value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

// In the test's folder, or else in the working one.
std::filesystem::path scratch(const char* name);

}  // namespace reel::api
