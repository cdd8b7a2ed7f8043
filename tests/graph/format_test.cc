// Holds the format to its page, to its schema, and to the files of each version.

#include <rapidjson/document.h>
#include <rapidjson/schema.h>

#include <regex>

#include "reel/core/ir/op.h"
#include "tests/op_table/op_cases.h"
#include "tests/support.h"

namespace reel {
namespace {

const std::filesystem::path kStoredAs1 = "tests/golden/version_1";
const std::filesystem::path kStoredAs2 = "tests/golden/version_2";

testing::AssertionResult follows_schema(const std::string& text) {
  static const rapidjson::SchemaDocument schema = [] {
    rapidjson::Document source;
    return rapidjson::SchemaDocument(source.Parse(read_text("docs/graph.schema.json").c_str()));
  }();
  rapidjson::Document document;
  if (document.Parse(text.c_str()).HasParseError())
    return testing::AssertionFailure() << "not JSON";
  rapidjson::SchemaValidator validator(schema);
  if (document.Accept(validator)) return testing::AssertionSuccess();
  rapidjson::StringBuffer place;
  validator.GetInvalidDocumentPointer().Stringify(place);
  return testing::AssertionFailure()
         << place.GetString() << " breaks " << validator.GetInvalidSchemaKeyword();
}

std::string saved_text(const Graph& graph) {
  save_graph(graph, temp_path("graph.json"));
  return read_text(temp_path("graph.json"));
}

TEST(GraphFormat, ThePageHasEveryOpWithItsInputsAndAttributes) {
  const std::string page = read_text("docs/graph_format.md");
  for (const internal::Op* op : internal::Op::all()) {
    if (op->is_plan_only) continue;
    std::string pattern = "`" + std::string(op->name) + "\\(";
    if (op->arity > 0) pattern += "\\w+(, \\w+){" + std::to_string(op->arity - 1) + "}";
    if (op->arity == internal::OpSpec::kVariadic) pattern += "[\\w, ]+\\.\\.\\.";
    for (const internal::AttributeSpec& attribute : op->attributes)
      pattern += (&attribute == op->attributes.data() ? "; " : ", ") + std::string(attribute.name);
    EXPECT_TRUE(std::regex_search(page, std::regex(pattern + "\\)`"))) << pattern;
  }
}

TEST(GraphFormat, WhatIsSavedFollowsTheSchema) {
  for (const test::OpCase& row : test::op_cases()) {
    const std::vector<Tensor> inputs = row.inputs(row.dtypes().back());
    Tape tape;
    EXPECT_TRUE(follows_schema(saved_text(tape.to_graph({}, {row(inputs)})))) << row.name;
  }
  const nn::Sequential model{nn::Linear(8, 16), nn::Dropout(0.5), nn::Flatten(0, 1),
                             nn::Linear(16, 2)};
  const Trainer trainer([&](const Tensor& x) { return mean(model(x)); }, mse_loss,
                        optim::AdamW(model.parameters()));
  const auto step = [&](const Tensor& x, const Tensor& y) { return trainer.train_step(x, y).loss; };
  EXPECT_TRUE(follows_schema(saved_text(trace(step, {{"x", {"batch", "length", 8}}, {"y", {}}}))));
}

TEST(GraphFormat, TheSchemaAndTheReaderRefuseTheSameSlips) {
  const std::string good = read_text(kStoredAs2 / "step.json");
  ASSERT_TRUE(follows_schema(good));
  std::filesystem::copy(kStoredAs2, temp_path(""));
  const std::pair<const char*, const char*> slips[] = {
      {R"("version": 2)", R"("version": 0)"},   {R"("dtype": "f32")", R"("dtype": "float")"},
      {R"("trainable")", R"("frozen")"},        {R"("op": )", R"("fast": true, "op": )"},
      {R"("time", 4])", R"("time", -4])"},      {R"("time", 4])", R"("time + 1", 4])"},
      {R"("seed": )", R"("seed": -)"},          {R"("crc32": ")", R"("crc32": "x)"},
      {R"("step": 1)", R"("step": 0)"},         {R"("least")", R"("fewest")"},
      {R"("no_grad": true)", R"("no_grad": 1)"}};
  for (const auto& [from, to] : slips) {
    EXPECT_FALSE(follows_schema(replaced(good, from, to))) << to;
    EXPECT_ERROR(load_graph(write_text("slip.json", replaced(good, from, to))), kFile, "slip.json");
  }
}

// Each file of results is what the release that wrote the graph gave.
class StoredGraphs : public testing::TestWithParam<std::filesystem::path> {};
INSTANTIATE_TEST_SUITE_P(, StoredGraphs, testing::Values(kStoredAs1, kStoredAs2),
                         [](const auto& folder) { return folder.param.filename().string(); });

TEST_P(StoredGraphs, EveryOpStillMeansTheSame) {
  const Graph graph = load_graph(GetParam() / "ops.json");
  EXPECT_TRUE(follows_schema(saved_text(graph)));
  const TensorMap expected = load_tensors(GetParam() / "ops_results.safetensors");
  for (const std::vector<Tensor>& results :
       {graph(), compile(load_graph(GetParam() / "ops.json"))(),
        load_graph(temp_path("graph.json"))()}) {
    ASSERT_EQ(results.size(), expected.size());
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_TRUE(matches(results[i], expected.at(graph.outputs()[i].name), 1e-12))
          << graph.outputs()[i].name;
  }
}

TEST_P(StoredGraphs, AStepStillTrainsOn) {
  const Graph graph = load_graph(GetParam() / "step.json");
  TensorMap expected = load_tensors(GetParam() / "step_results.safetensors");
  const Tensor x = expected.extract("x").mapped();
  const Tensor y = expected.extract("y").mapped();
  for (const Tensor& loss : unstack(expected.extract("losses").mapped()))
    EXPECT_TRUE(matches(graph(x, y)[0], loss, 1e-5));
  EXPECT_TRUE(matches(state(graph), expected, 1e-5));
}

}  // namespace
}  // namespace reel
