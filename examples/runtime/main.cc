// A whole small runtime: dedups a graph, clusters it, and serves the lines of a text through the compile cache.
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "model.h"
#include "session.h"
#include "support/check.h"
#include "support/text.h"
#include "support/threads.h"

namespace example {
namespace {

constexpr int kThreads = 4;
constexpr std::int64_t kMaxWordsPerRequest = 512;
// A shorter text is served several times over. An unoptimized build has no throughput worth measuring.
#ifdef __OPTIMIZE__
constexpr std::size_t kWordsToServe = 100'000;
#else
constexpr std::size_t kWordsToServe = 5'000;
#endif

std::vector<Tensor> Requests(const Text& text) {
  std::vector<Tensor> requests;
  for (std::size_t words = 0; words < kWordsToServe;) {
    for (const std::vector<int>& line : text.lines) {
      for (auto next = line.begin(); next != line.end(); next += requests.back().rows) {
        const std::int64_t count = std::min(kMaxWordsPerRequest, line.end() - next);
        requests.push_back({.rows = count, .columns = 1, .values = {}, .ids = {next, next + count}});
      }
      words += line.size();
    }
  }
  return requests;
}

/// Counts misses by reason, and keeps the first explanation of each.
class MissLog {
 public:
  void Add(const xjit::Miss& miss) {
    const std::lock_guard lock(mutex_);
    const std::string reason =
        absl::StrFormat("%s, %s", std::string(xjit::NameOf(miss.reason)),
                        miss.refusal ? "declined as " + std::string(NameOf(*miss.refusal)) : "compiled");
    ++misses_.try_emplace(reason, 0, miss.explanation).first->second.first;
  }
  void Print() const {
    for (const auto& [reason, seen] : misses_) absl::PrintF("  %4d %s; such as: %s\n", seen.first, reason, seen.second);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<int, std::string>> misses_;
};

bool Close(const Tensor& a, const Tensor& b) {  // Eigen sums in another order, and has a tanh of its own.
  return std::ranges::equal(a.values, b.values, [](float x, float y) { return std::abs(x - y) <= 1e-5F; });
}

void Run(const std::string& path) {
  const Text text = Check(ReadText(path));
  const std::vector<Tensor> requests = Requests(text);
  Model model = BuildModel();
  MissLog misses;
  Session session(model.graph, model.variables, {.on_miss = [&](const xjit::Miss& miss) { misses.Add(miss); }});

  std::vector<Tensors> served(requests.size()), expected(requests.size());
  const double seconds = Serve(kThreads, requests.size(), [&](std::size_t i) { served[i] = session.Run(requests[i]); });
  absl::PrintF("Served the %d lines of %s as %d requests on %d threads: %.0f requests a second.\n", text.lines.size(),
               text.source, requests.size(), kThreads, requests.size() / seconds);
  absl::PrintF("Cache: %s.\n", session.stats().ToString());
  misses.Print();

  const double plain_seconds = Serve(
      1, requests.size(), [&](std::size_t i) { expected[i] = Interpret(model.graph, requests[i], model.variables); });
  for (std::size_t i = 0; i < requests.size(); ++i) {
    for (const auto& [name, scores] : expected[i]) Expect(Close(served[i].at(name), scores), "every score is right");
  }
  const float words = session.Read("served")->values[0];
  Expect(words == model.variables["served"].values[0], "every word was counted once");
  absl::PrintF(
      "Every score, and the count of %.0f words, equals that of the untouched graph (interpreted on one thread: "
      "%.0f requests a second).\n",
      words, requests.size() / plain_seconds);
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  return example::Main([&] {
    if (argc > 2) throw std::invalid_argument("usage: runtime [FILE]");
    example::Run(argc == 2 ? argv[1] : XJIT_DEFAULT_TEXT);
  });
}
