// Loads a running `reel serve` from 16 connections on loopback: first /healthz, and then /predict
// with one row to a request. It checks every answer against what `reel predict` wrote.
// Usage: serve PORT PID TABLE PREDICTIONS.jsonl [SECONDS]

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <thread>

#include "reel/core/base/files/json.h"
#include "reel/reel.h"
#include "tests/tools/http_client.h"

namespace reel {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kClients = 16;

struct Exchange {
  std::string request;
  std::string answer;  // Its start. Notices may follow the predictions.
};

std::vector<Exchange> predictions(const char* table_file, const char* answers_file) {
  const data::Table table = data::read_table(table_file);
  std::ifstream answers(answers_file);
  std::vector<Exchange> all;
  for (std::string line; std::getline(answers, line);) {
    internal::Json row;
    for (std::size_t i = 0; i < table.names().size(); ++i)
      row[table.names()[i]] = table.cell(std::ssize(all), i);
    all.push_back({R"({"rows": [)" + row.dump() + "]}", R"({"predictions": [)" + line + ']'});
  }
  return all;
}

double resident_mebibytes(const std::string& process) {
  std::ifstream status("/proc/" + process + "/status");
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == "VmRSS:" && status >> kibibytes) return kibibytes / 1024;
  }
  throw std::runtime_error("there is no process " + process);
}

// Returns how many answers were wrong.
std::int64_t load(int port, const std::string& process, const std::string& path,
                  const std::vector<Exchange>& exchanges, double seconds) {
  const std::chrono::duration<double> length(seconds);
  const auto end = Clock::now() + length;
  std::vector<std::vector<double>> waits(kClients);
  std::atomic<std::int64_t> wrong = 0;
  std::vector<std::jthread> clients;
  clients.reserve(kClients);
  for (std::size_t number = 0; number < kClients; ++number) {
    clients.emplace_back([&, number] {
      HttpClient client(port);
      for (std::size_t i = number; Clock::now() < end; i += kClients) {
        const auto& [request, answer] = exchanges[i % exchanges.size()];
        const Clock::time_point start = Clock::now();
        if (!client.ask(path, request).body.starts_with(answer)) ++wrong;
        waits[number].push_back(
            std::chrono::duration<double, std::milli>(Clock::now() - start).count());
      }
    });
  }
  std::printf("%s: resident MiB", path.c_str());
  for (int part = 5; part >= 0; --part) {
    std::this_thread::sleep_until(end - length * (part + 0.1) / 6);
    std::printf(" %.1f", resident_mebibytes(process));
  }
  clients.clear();
  std::vector<double> all;
  for (const std::vector<double>& own : waits) all.insert(all.end(), own.begin(), own.end());
  std::ranges::sort(all);
  std::printf(
      "\n%s: %.0f requests a second, median %.2f ms, 99th percentile %.2f ms, %ld wrong of %zu\n",
      path.c_str(), static_cast<double>(all.size()) / seconds, all[all.size() / 2],
      all[all.size() * 99 / 100], wrong.load(), all.size());
  return wrong;
}

}  // namespace
}  // namespace reel

int main(int argc, char** argv) try {
  if (argc < 5)
    throw std::invalid_argument("usage: serve PORT PID TABLE PREDICTIONS.jsonl [SECONDS]");
  const int port = std::stoi(argv[1]);
  const double seconds = argc > 5 ? std::stod(argv[5]) : 60;
  std::int64_t wrong =
      reel::load(port, argv[2], "/healthz", {{"", R"({"status": "ready"})"}}, seconds / 4);
  wrong += reel::load(port, argv[2], "/predict", reel::predictions(argv[3], argv[4]), seconds);
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
