// Usage: run_derivatives FOLDER
// Checks forward, reverse and second derivatives against those that PyTorch gave. The folder holds
// the JSON Lines files of the tensor-ad-oracles collection, in which each case has its tolerances.

#include <complex>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "reel/reel.h"

namespace reel {
namespace {

using Json = nlohmann::json;
using List = std::vector<Tensor>;
using Observable = std::function<TensorMap(const TensorMap&)>;

Tensor tensor_from(const Json& item) {
  static const std::map<std::string, DType> dtypes = {{"float32", DType::kF32},
                                                      {"float64", DType::kF64},
                                                      {"complex64", DType::kComplex64},
                                                      {"complex128", DType::kComplex128}};
  std::vector<std::complex<double>> values;
  for (const Json& x : item["data"])
    values.push_back(x.is_array() ? std::complex<double>(x[0], x[1]) : x.get<double>());
  return cast(tensor(values, item["shape"].get<std::vector<std::int64_t>>()),
              dtypes.at(item["dtype"]));
}

TensorMap tensors_from(const Json& items) {
  TensorMap tensors;
  for (const auto& [name, item] : items.items()) tensors[name] = tensor_from(item);
  return tensors;
}

Tensor norm_of(const Tensor& a, const Json& arguments) {
  const std::vector<std::int64_t> axes = arguments[1];
  const std::int64_t rows = (axes[0] + a.rank()) % a.rank();
  const std::int64_t columns = (axes[1] + a.rank()) % a.rank();
  const Tensor matrices =
      moveaxis(moveaxis(a, rows, -1), columns > rows ? columns - 1 : columns, -1);
  const Json& order = arguments[0];
  using enum linalg::MatrixNorm;
  Tensor norms =
      order == "fro" || order == "nuc"
          ? linalg::matrix_norm(matrices, order == "fro" ? kFrobenius : kNuclear)
          : linalg::matrix_norm(matrices, order.is_string() ? std::stod(order.get<std::string>())
                                                            : order.get<double>());
  if (arguments[2] == false) return norms;
  return expand_dims(expand_dims(norms, std::min(rows, columns)), std::max(rows, columns));
}

TensorMap svd_parts(const Tensor& a, bool full_matrices) {
  const auto [full_u, s, full_vh] = linalg::svd(a, {.full_matrices = full_matrices});
  const Tensor u = slice(full_u, -1, 0, s.size(-1));
  const Tensor vh = slice(full_vh, -2, 0, s.size(-1));
  return {{"s", s}, {"u", abs(u)}, {"vh", abs(vh)}, {"uvh", matmul(u, vh)}};
}

// The collection's names for what an op gives. A case observes some of them.
TensorMap results_of(const Json& item, const TensorMap& inputs) {
  using namespace linalg;
  const std::string op = item["op"];
  const Json options = item.value("op_kwargs", Json::object());
  const Tensor& a = inputs.at("a");
  static const std::map<std::string, Tensor (*)(const Tensor&)> plain = {
      {"det", det},       {"digamma", digamma}, {"eigvals", eigvals},       {"erfc", erfc},
      {"erfinv", erfinv}, {"lgamma", lgamma},   {"matrix_exp", matrix_exp}, {"svdvals", svdvals}};
  if (plain.contains(op)) return {{"value", plain.at(op)(a)}};
  if (op == "inv") return {{"value", inv(a)}};
  if (op == "matrix_norm") return {{"value", norm_of(a, item["op_args"])}};
  if (op == "matrix_power") return {{"value", matrix_power(a, item["op_args"][0])}};
  if (op == "cross") return {{"value", cross(a, inputs.at("b"), options.value("dim", -1))}};
  if (op == "svd") return svd_parts(a, options.value("full_matrices", false));
  if (op == "pinv") {
    const Json& rtol = options["rtol"];
    return {{"value", rtol.is_null() ? pinv(a) : pinv(a, {.rtol = rtol.get<double>()})}};
  }
  // The collection adds a matrix to its conjugate transpose before it passes it to these.
  const auto hermitian = [&] { return a + conj(transpose_last(a)); };
  if (op == "cholesky") return {{"value", cholesky(hermitian(), {.upper = options["upper"]})}};
  if (op == "eigvalsh") return {{"value", eigvalsh(hermitian())}};
  if (op == "eigh" || op == "eig") {
    const auto [values, vectors] = op == "eig" ? eig(a) : eigh(hermitian());
    return {{"values", values}, {"vectors", abs(vectors)}};
  }
  if (op == "slogdet") return {{"output_0", slogdet(a).sign}, {"output_1", slogdet(a).logabsdet}};
  if (op == "qr") return {{"output_0", qr(a).q}, {"output_1", qr(a).r}};
  if (op == "lu") return {{"output_1", lu(a).l}, {"output_2", lu(a).u}};
  // PyTorch takes `b` for a batch of vectors if it has the shape of one.
  const Tensor& b = inputs.at("b");
  const bool has_vectors =
      b.rank() > 1 && b.shape() == Shape(a.shape().begin(), a.shape().end() - 1);
  const Tensor sides = has_vectors ? expand_dims(b, -1) : b;
  const auto like_b = [&](const Tensor& x) { return has_vectors ? squeeze(x, -1) : x; };
  if (op == "solve") return {{"value", like_b(solve(a, sides))}};
  const LeastSquares fit = lstsq(a, sides);
  return {{"output_0", like_b(fit.solution)}, {"output_1", fit.residuals}};
}

// The results that `like` names. PyTorch gives an empty one where it computes no residuals.
Observable observable(const Json& item, const TensorMap& like) {
  return [&item, like](const TensorMap& inputs) {
    const TensorMap all = results_of(item, inputs);
    TensorMap some;
    for (const auto& [name, x] : like) {
      const Tensor& result = all.at(name);
      some[name] = x.size() > 0
                       ? result
                       : reshape(slice(reshape(result, {result.size()}), 0, 0, 0), x.shape());
    }
    return some;
  };
}

// LAPACK leaves general eigenvalues in no order. Each is known by its derivative.
Observable in_order_of(const TensorMap& expected, const TensorMap& found, const Observable& f) {
  const std::string name = expected.contains("values") ? "values" : "value";
  if (found.at(name).size() == 0) return f;
  const Tensor order =
      argmin(abs(expand_dims(expected.at(name), -1) - expand_dims(found.at(name), -2)), -1);
  return [=](const TensorMap& inputs) {
    TensorMap results = f(inputs);
    for (auto& [key, x] : results)
      x = take_along_axis(x, key == name ? order : expand_dims(order, -2), -1);
    return results;
  };
}

// The largest error, as a share of what the tolerance allows.
double share_used(const TensorMap& found, const Json& expected, const Json& tolerance) {
  double worst = 0;
  for (const auto& [name, wanted] : tensors_from(expected)) {
    if (found.at(name).shape() != wanted.shape()) return INFINITY;
    if (wanted.size() == 0) continue;
    const Tensor allowed =
        tolerance["atol"].get<double>() + tolerance["rtol"].get<double>() * abs(wanted);
    const Tensor shares = abs(found.at(name) - wanted) / allowed;
    worst = std::max(worst,
                     cast(max(where(isnan(shares), INFINITY, shares)), DType::kF64).item<double>());
  }
  return worst;
}

std::map<std::string, double> check(const Json& item) {
  const TensorMap inputs = tensors_from(item["inputs"]);
  const Json& probe = item["probes"][0];
  const Json& expected = probe["pytorch_ref"];
  const Json& tolerances = item["comparison"];
  const TensorMap direction = tensors_from(probe["direction"]);
  const TensorMap cotangent = tensors_from(probe["cotangent"]);
  Observable f = observable(item, cotangent);
  if (item["op"] == "eig" || item["op"] == "eigvals")
    f = in_order_of(tensors_from(expected["jvp"]), jvp(f, inputs, direction).second, f);
  const Observable gradient = [&](const TensorMap& at) { return vjp(f, at).second(cotangent); };
  std::map<std::string, double> shares = {
      {"jvp",
       share_used(jvp(f, inputs, direction).second, expected["jvp"], tolerances["first_order"])},
      {"vjp", share_used(gradient(inputs), expected["vjp"], tolerances["first_order"])}};
  if (expected.contains("hvp"))
    shares["hvp"] = share_used(jvp(gradient, inputs, direction).second, expected["hvp"],
                               tolerances["second_order"]);
  return shares;
}

// These cases expect an error for a loss that depends on the phases of complex vectors, which
// PyTorch leaves open. Reel fixes them, so the derivative exists, and must match finite
// differences.
void check_fixed_phases(const Json& item) {
  const auto loss = [&](const List& a) {
    return item["op"] == "svd" ? sum(linalg::svd(a[0]).u) : sum(linalg::eigh(a[0]).eigenvectors);
  };
  check_gradients(loss, List{tensor_from(item["inputs"]["a"])});
}

int run(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".jsonl") files.insert(entry.path());
  }
  std::map<std::string, int> counts = {{"failed", 0}};
  for (const std::filesystem::path& path : files) {
    std::ifstream file(path);
    double worst = 0;
    for (std::string line; std::getline(file, line);) {
      const Json item = Json::parse(
          absl::StrReplaceAll(line, {{"-Infinity", "\"-inf\""}, {"Infinity", "\"inf\""}}));
      std::string outcome = "passed";
      try {
        if (item["expected_behavior"] == "error") {
          check_fixed_phases(item);
          outcome = "have a derivative where PyTorch has an error";
        }
        for (const auto& [kind, share] :
             outcome == "passed" ? check(item) : std::map<std::string, double>()) {
          worst = std::max(worst, share);
          if (share > 1)
            throw std::runtime_error(kind + " is off by " + std::to_string(share) + " tolerances");
        }
      } catch (const std::exception& error) {
        std::cout << item["case_id"].get<std::string>() << ": " << error.what() << '\n';
        outcome = "failed";
      }
      ++counts[outcome];
    }
    std::cout << path.lexically_relative(folder).string() << ": at most " << worst
              << " of a tolerance\n";
  }
  for (const auto& [outcome, count] : counts) std::cout << count << ' ' << outcome << '\n';
  return counts["failed"] == 0 && counts["passed"] > 0 ? 0 : 1;
}

}  // namespace
}  // namespace reel

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: run_derivatives FOLDER");
  return reel::run(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
