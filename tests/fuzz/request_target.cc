// The bodies of requests to `reel serve`, for the model of a table and for a graph.

#include "reel/tools/cli/serve/services.h"
#include "tests/fuzz/targets.h"

namespace reel::fuzz {
namespace {

namespace fs = std::filesystem;

cli::Routes table_routes() {
  data::Table table({"size", "colour", "day", "kind"});
  for (int i = 0; i < 40; ++i) {
    table.add_row({std::to_string(i * 1.5) + " kg", i % 3 == 0 ? "red" : "blue",
                   "2024-01-" + std::to_string(10 + i % 19), i % 2 == 0 ? "a" : "b"});
  }
  const data::TableEncoding encoding =
      data::fit_encoding(table, data::permutation(table.rows(), 0), {.target = "kind"});
  const fs::path folder = scratch_file("run");
  fs::create_directory(folder);
  data::save_encoding(encoding, folder / "encoding.json");
  save_graph(trace(nn::Linear(encoding.inputs(), 2), {{"features", {"batch", encoding.inputs()}}}),
             folder / "model.json");
  return cli::routes_for_run(folder, Device::cpu(), 1);
}

cli::Routes graph_routes() {
  const auto pick = [](const Tensor& x, const Tensor& i) { return take(x, i, 1); };
  save_graph(trace(pick, {{"x", {"n", 2}, DType::kF16}, {"i", {"m"}, DType::kI8}}),
             scratch_file("pick.json"));
  return cli::routes_for_graph(scratch_file("pick.json"), Device::cpu(), 1);
}

// The first character chooses the route.
void parse_request(const std::string& input) {
  static const cli::Routes table = table_routes();
  static const cli::Routes graph = graph_routes();
  if (input.empty()) return;
  const cli::Route& route =
      (input[0] == 'g' ? graph : table).at(input[0] == 'p' ? "/predict" : "/infer");
  try {
    route.read(std::string_view(input).substr(1))([](std::size_t /*bytes*/) {});
  } catch (const cli::Refusal& refusal) {
    throw Error(ErrorKind::kInvalidArgument, refusal.what());
  }
}

}  // namespace

Target request_target() {
  const auto seeds = [] {
    return std::vector<std::string>{
        R"(p{"rows": [{"size": "2 kg", "colour": null, "day": "2024-02-01", "kind": 3}]})",
        R"(i{"features": [[1, 0, 1, 2.5], [0, 1, 0, -1e3]]})", R"(i{"features": [1, 0, 1, 2.5]})",
        R"(p{"rows": []})", R"(g{"x": [[1, "nan"], [2.5, "-inf"]], "i": [0, -1, 1]})"};
  };
  return {"request", seeds, parse_request};
}

}  // namespace reel::fuzz
