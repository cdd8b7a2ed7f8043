// `reel serve`, on loopback.

#include <csignal>
#include <list>
#include <sstream>
#include <thread>

#include "tests/tools/command.h"
#include "tests/tools/http_client.h"

namespace reel {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

class Server {
 public:
  explicit Server(const Words& flags)
      : command_(reel_command(Words{"serve", "--port", "0"} + flags)) {
    for (int i = 0; i < 6000 && !command_.output().ends_with('\n'); ++i)
      std::this_thread::sleep_for(10ms);
    const std::string url = json::parse(command_.output()).at("url");
    EXPECT_TRUE(url.starts_with("http://127.0.0.1:")) << url;
    port = std::stoi(url.substr(url.rfind(':') + 1));
  }
  ~Server() {
    if (!is_ending_) terminate();
    const CommandResult result = command_.wait();
    EXPECT_EQ(result.status, 0) << result.err;
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  void terminate() {
    command_.signal(SIGTERM);
    is_ending_ = true;
  }

  json ask(const std::string& path, const json& body = {}) const {
    const HttpAnswer answer = HttpClient(port).ask(path, body.is_null() ? "" : body.dump());
    EXPECT_EQ(answer.status, 200) << answer.body;
    return json::parse(answer.body);
  }

  void expect_error(const std::string& path, const std::string& body, int status,
                    const std::string& cause,
                    const std::string& headers = "Host: localhost\r\n") const {
    const HttpAnswer answer = HttpClient(port).ask(path, body, headers);
    EXPECT_EQ(answer.status, status) << answer.body;
    EXPECT_NE(json::parse(answer.body).at("error").get<std::string>().find(cause),
              std::string::npos)
        << answer.body;
  }

  int port = 0;

 private:
  Command command_;
  bool is_ending_ = false;
};

std::vector<json> lines_of(const std::string& text) {
  std::vector<json> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(json::parse(line));
  return lines;
}

// Calls `talk(client, number)` for each number below `count`, from eight connections at once.
void from_many_clients(int port, int count, const std::function<void(HttpClient&, int)>& talk) {
  std::list<std::jthread> clients;
  for (int first = 0; first < 8; ++first) {
    clients.emplace_back([&, first] {
      HttpClient client(port);
      for (int number = first; number < count; number += 8) talk(client, number);
    });
  }
}

void train_shop(const std::string& target, const Words& more = {}) {
  write_shop("shop.csv", 200);
  train(Words{"--data", "shop.csv", "--target", target, "--epochs", "2", "--out", "run",
              "--overwrite"} +
        more);
}

const std::string kRow = R"({"size": 5, "colour": "red", "price": 5000})";
const std::string kRequest = R"({"rows": [)" + kRow + "]}";

TEST(Serve, PredictsExactlyWhatReelPredictDoesHoweverRowsAreBatched) {
  for (const auto& [target, flags] :
       {std::pair("kind", Words{}), {"price", {"--model", "moe", "--experts", "8"}}}) {
    train_shop(target, flags);
    const std::vector<json> expected =
        lines_of(predict({"run", "--data", "shop.csv", "--format", "jsonl"}));
    const data::Table table = data::read_table(temp_path("shop.csv"));
    json rows;
    for (std::int64_t row = 0; row < table.rows(); ++row) {
      for (std::size_t i = 0; i < table.names().size(); ++i) {
        const std::optional<double> number = table.try_number(row, i);
        rows[row][table.names()[i]] =
            table.is_missing(row, i) ? json() : (number ? json(*number) : json(table.cell(row, i)));
      }
    }
    const Server server({"run"});
    EXPECT_EQ(server.ask("/predict", {{"rows", rows}}).at("predictions"), json(expected));
    from_many_clients(server.port, 200, [&](HttpClient& client, int i) {
      const HttpAnswer answer = client.ask("/predict", json{{"rows", {rows[i]}}}.dump());
      EXPECT_EQ(json::parse(answer.body)["predictions"][0], expected[i]);
    });
    const json model = server.ask("/model");
    EXPECT_EQ(model.at("target"), target);
    EXPECT_EQ(model.at("columns")[1].at("name"), "colour");
    EXPECT_EQ(model.at("labels").size(), flags.empty() ? 2 : 0);
  }
}

TEST(Serve, InfersTheLogitsAndRouterWeightsOfAMixture) {
  const std::vector<data::LocalSample> samples = data::synthetic_samples(40);
  write_text("samples.jsonl", json_lines(samples));
  train({"--data", "samples.jsonl", "--epochs", "1", "--out", "run"});
  const nn::MixtureOfExperts model(96, 20);
  load_state(model, load_tensors(temp_path("run/model.safetensors")));
  const Tensor x = data::scale_features(data::to_input_tensor(samples[1]));

  const Server server({"run"});
  const json one = server.ask("/infer", {{"features", samples[1].features}});
  EXPECT_TRUE(near(model(x), one.at("logits"), 1e-5));
  EXPECT_TRUE(near(model.route(x), one.at("router_weights"), 1e-5));
  const json two = server.ask("/infer", {{"features", {samples[0].features, samples[1].features}}});
  EXPECT_EQ(two.at("logits")[1], one.at("logits"));
  server.expect_error("/infer", R"({"features": [1, 2]})", 400,
                      "features: it has 2 items, expected 96");
  server.expect_error("/predict", kRequest, 400, "/infer");
}

TEST(Serve, AGraphGetsItsInputsByNameAndNoRequestAffectsAnother) {
  const Variable table(floats({10, 20, 30}));
  // The softmax mixes the rows, so joining requests along them would be wrong.
  const auto f = [&](const Tensor& x, const Tensor& i) {
    return std::pair(softmax(x, 0), take(table, i) / x);
  };
  save_graph(trace(f, {{"x", {"n"}}, {"i", {}, DType::kI32}}, {"shares", "ratios"}),
             temp_path("g.json"));
  const Server server({"g.json"});
  EXPECT_EQ(server.ask("/model").at("inputs")[0],
            json::parse(R"({"name": "x", "dtype": "f32", "shape": ["n"]})"));
  EXPECT_EQ(server.ask("/infer", {{"x", {0}}, {"i", 1}}),
            json::parse(R"({"shares": [1], "ratios": ["inf"]})"));
  from_many_clients(server.port, 400, [&](HttpClient& client, int number) {
    const int size = 2 << number % 2;
    if (number % 7 == 0)
      return server.expect_error("/infer", R"({"x": [2, 2], "i": 3})", 400, "index 3");
    const json answer = json::parse(
        client.ask("/infer", json{{"x", std::vector(size, 2)}, {"i", number % 3}}.dump()).body);
    EXPECT_EQ(answer, (json{{"shares", std::vector(size, 1.0 / size)},
                            {"ratios", std::vector(size, 5 + number % 3 * 5)}}));
  });
  server.expect_error("/infer", R"({"x": [1], "i": 0.5})", 400, "i: it is 0.5");
  server.expect_error("/infer", R"({"x": [1, 1e39], "i": 0})", 400, "x[1]");
  server.expect_error("/infer", R"({"x": [1], "i": 0, "file": "g.json"})", 400,
                      "no input \"file\"");
  server.expect_error("/infer", R"({"x": [1]})", 400, "\"i\"");
}

TEST(Serve, RefusesBadRequestsWithTheCause) {
  train_shop("kind");
  const Server server({"run", "--max-body", "300000"});
  const auto with = [](const std::string& from, const std::string& to) {
    return replaced(kRequest, from, to);
  };
  server.expect_error("/predict", "{\"rows\": [", 400, "broken JSON");
  server.expect_error("/predict", std::string(200'000, '['), 400, "nested");
  server.expect_error("/predict", with("size", "sise"), 400,
                      "row 1: the model has no column \"sise\"");
  server.expect_error("/predict", with("\"size\": 5, ", ""), 400, "lacks the column \"size\"");
  server.expect_error("/predict", with("5,", "\"5o!\","), 400,
                      "row 1: column \"size\": \"5o!\" is not a number");
  server.expect_error("/predict", with("5,", "1e300,"), 400, "not a finite number");
  server.expect_error("/predict", with("5,", "[5],"), 400, "column \"size\"");
  server.expect_error("/predict", with("rows", "row"), 400, "rows");
  server.expect_error("/predict", json{{"rows", std::vector(5000, json::parse(kRow))}}.dump(), 413,
                      "4096 rows");
  server.expect_error("/predict", std::string(3'000'000, ' '), 413, "300000 bytes");
  server.expect_error("/predict", "", 405, "POST");
  server.expect_error("/../run/model.json", "", 404, "/healthz");
  for (const char* host : {"example.com", "127.0.0.1%00.example.com", "127.0.0.1.example.com",
                           "localhost.example.com:80"})
    server.expect_error("/healthz", "", 403, "Host", "Host: " + std::string(host) + "\r\n");
  for (const char* host : {"127.0.0.1:80", "[::1]:80", "[::1]", "LOCALHOST"})
    EXPECT_EQ(
        HttpClient(server.port).ask("/healthz", "", "Host: " + std::string(host) + "\r\n").status,
        200)
        << host;

  const std::string start = "POST /predict HTTP/1.1\r\nHost: localhost\r\n";
  const auto status_of = [&](const std::string& bytes) {
    HttpClient client(server.port);
    client.send(bytes);
    return client.receive().status;
  };
  EXPECT_EQ(status_of("GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"),
            400);
  EXPECT_EQ(status_of(start + "Content-Length: 99999999999\r\n\r\n"), 413);
  EXPECT_EQ(status_of(start + "Expect: 100-continue\r\nContent-Length: 300001\r\n\r\n"), 413);
  EXPECT_EQ(
      status_of(start + "Transfer-Encoding: chunked\r\n\r\nfffff\r\n" + std::string(400'000, ' ')),
      413);
  EXPECT_EQ(status_of(start + "X: " + std::string(1'000'000, 'x')), 400);
}

TEST(Serve, SaysWhatTrainingNeverSaw) {
  train_shop("kind");
  const Server server({"run"});
  EXPECT_FALSE(server.ask("/predict", json::parse(kRequest)).contains("notices"));
  const json answer = server.ask("/predict", json::parse(replaced(kRequest, "red", "Red")));
  EXPECT_TRUE(answer.at("notices")[0].get<std::string>().starts_with(
      R"(row 1: column "colour": "Red" was rare or absent in training)"))
      << answer;
}

TEST(Serve, NeedsATokenForAnyAddressButLoopbackAndOneServerToAPort) {
  train_shop("kind");
  // No machine has this address, which is kept for documentation, so nothing could listen on it.
  expect_refusal({"serve", "run", "--host", "192.0.2.1"}, "needs a --token-file");
  write_text("token", "short\n");
  expect_refusal({"serve", "run", "--token-file", "token"}, "16 to 1024");
  write_text("token", "0123456789abcdef%41");
  expect_refusal({"serve", "run", "--token-file", "token"}, "percent sign");
  expect_refusal({"serve", "run/step.json"}, "updates its Variable");
  expect_refusal({"serve", "."}, "there is no model.json");

  write_text("token", "0123456789abcdef\r\n");
  const Server server({"run", "--token-file", "token"});
  for (const std::string given :
       {"", "Bearer 0123456789abcdeF", "Bearer 0123456789abcdef0123456789abcdef", "Bearer"})
    server.expect_error("/model", "", 401, "Bearer",
                        "Host: localhost\r\nAuthorization: " + given + "\r\n");
  EXPECT_EQ(HttpClient(server.port)
                .ask("/predict", kRequest,
                     "Host: localhost\r\nAuthorization: Bearer 0123456789abcdef\r\n")
                .status,
            200);
  expect_refusal({"serve", "run", "--port", std::to_string(server.port)}, "already in use");
}

TEST(Serve, SlowClientsHoldUpNoOneAndDoNotDelayTheEnd) {
  train_shop("kind");
  Server server({"run"});
  const std::string start = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: ";
  std::list<HttpClient> slow;
  for (int i = 0; i < 600; ++i) slow.emplace_back(server.port).send(start);
  // Together these fill the memory for bodies.
  for (int i = 0; i < 16; ++i)
    slow.emplace_back(server.port).send(start + "4194304\r\n\r\n" + std::string(4194303, ' '));
  EXPECT_EQ(HttpClient(server.port).ask("/predict", kRequest).status, 200);
  std::this_thread::sleep_for(1500ms);
  EXPECT_EQ(HttpClient(server.port).ask("/predict", kRequest + std::string(1'000'000, ' ')).status,
            200);

  // The interim answer shows that the server has begun on the request.
  HttpClient last(server.port);
  last.send(start + std::to_string(kRequest.size()) + "\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_EQ(last.receive().status, 100);
  server.terminate();
  last.send(kRequest);
  EXPECT_EQ(last.receive().status, 200);
}

TEST(Serve, AFullQueueIsToldSoAtOnce) {
  const auto slow = [](const Tensor& x) {
    return repeat_n(2'000'000, [](const Tensor& t) { return t + 1; }, x);
  };
  save_graph(trace(slow, {{"x", {}}}, {"y"}), temp_path("g.json"));
  const Server server({"g.json", "--max-queue", "1"});
  std::list<HttpClient> clients;
  for (int i = 0; i < 48; ++i) clients.emplace_back(server.port);
  // Large bodies are parsed a few at a time, and must then join the same queue.
  const std::string body = R"({"x": 0})" + std::string(70'000, ' ');
  for (const HttpClient& client : clients)
    client.send("POST /infer HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70008\r\n\r\n" + body);
  std::map<int, int> counts;
  for (HttpClient& client : clients) ++counts[client.receive().status];
  EXPECT_GT(counts[200], 0);
  EXPECT_GT(counts[503], 0);
  EXPECT_EQ(counts[200] + counts[503], 48);
}

}  // namespace
}  // namespace reel
