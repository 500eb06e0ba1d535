// Embeds sentences as the mean of their words' rows in all-MiniLM-L6-v2's table, held as floats and in 8 and 4 bits.
#include <absl/strings/str_format.h>
#include <xjit/lookup.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/check.h"
#include "support/file.h"

namespace {

using example::Check;
using example::Expect;

constexpr std::int64_t kWidth = 384;

struct Sentences {
  explicit Sentences(const std::string& lines_of_ids) {
    std::istringstream lines(lines_of_ids);
    for (std::string line; std::getline(lines, line); offsets.push_back(std::ssize(words))) {
      std::istringstream ids(line);
      for (int id = 0; ids >> id;) words.push_back(id);
    }
    if (words.empty()) throw std::runtime_error("the text holds no words");
  }

  std::int64_t count() const { return std::ssize(offsets) - 1; }

  std::vector<int> words;
  std::vector<std::int64_t> offsets = {0};
};

std::vector<float> MeansByPlainLoop(const std::vector<float>& table, const Sentences& text) {
  std::vector<float> means(text.count() * kWidth);
  for (std::int64_t k = 0; k < std::ssize(means); ++k) {
    const std::int64_t begin = text.offsets[k / kWidth], end = text.offsets[k / kWidth + 1];
    double sum = 0;
    for (std::int64_t word = begin; word < end; ++word) sum += table[text.words[word] * kWidth + k % kWidth];
    means[k] = static_cast<float>(sum / static_cast<double>(end - begin));
  }
  return means;
}

double Dot(const float* a, const float* b) { return std::inner_product(a, a + kWidth, b, 0.0); }

/// Prints a line on `table`. No value of an embedding may be further than `tolerance` from the exact one.
void Report(const char* name, const auto& table, std::size_t bytes, const xjit::LookupPlan& plan, const Sentences& text,
            const std::vector<float>& exact, float tolerance) {
  using Clock = std::chrono::steady_clock;
  std::vector<float> means(plan.output_size());
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const auto stop = Clock::now() + std::chrono::milliseconds(200); Clock::now() < stop;) {
    const auto start = Clock::now();
    Check(plan.Run(xjit::Cpu{}, table, xjit::Bags{text.words, text.offsets}, means));
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }

  float largest_error = 0;
  double least_cosine = 1;
  for (std::size_t k = 0; k < means.size(); ++k) {
    const float error = std::abs(means[k] - exact[k]);
    Expect(error <= tolerance, "every value is within rounding of the exact mean");
    largest_error = std::max(largest_error, error);
    if (k % kWidth != 0) continue;
    const float *const a = &means[k], *const b = &exact[k];
    least_cosine = std::min(least_cosine, Dot(a, b) / std::sqrt(Dot(a, a) * Dot(b, b)));
  }
  absl::PrintF("%-8s %9.1f %19.0f %14.1e %13.5f\n", name, bytes / 1e6, text.count() / best.count(), largest_error,
               least_cosine);
}

void Embed(const std::string& folder) {
  const std::string file = example::ReadFile(folder + "/words.f32");
  std::vector<float> table(file.size() / sizeof(float));
  std::memcpy(table.data(), file.data(), table.size() * sizeof(float));
  const std::int64_t rows = std::ssize(table) / kWidth;
  const Sentences text(example::ReadFile(folder + "/sentences.txt"));

  const xjit::Lookup lookup({.pooling = xjit::Pooling::kMean});
  const xjit::LookupPlan plan =
      Check(lookup.Plan({.rows = rows, .width = kWidth, .bags = text.count(), .indices = std::ssize(text.words)}));
  const std::vector<std::byte> bytes = Check(xjit::Quantize<8>(table, rows, kWidth));
  const std::vector<std::byte> nibbles = Check(xjit::Quantize<4>(table, rows, kWidth));

  absl::PrintF("%d sentences of %d tokens in all, from a table of %d x %d, on one thread.\n", text.count(),
               text.words.size(), rows, kWidth);
  absl::PrintF("table    size, MB  sentences a second  largest error  least cosine\n");
  const std::vector<float> exact = MeansByPlainLoop(table, text);
  const auto [lowest, highest] = std::ranges::minmax(table);
  const float half_range = (highest - lowest) / 2;  // A quantized value is within half a step of the true one.
  Report("float", table, table.size() * sizeof(float), plan, text, exact, 1e-5F);
  Report("8 bits", xjit::Quantized<8>(bytes), bytes.size(), plan, text, exact, half_range / 255);
  Report("4 bits", xjit::Quantized<4>(nibbles), nibbles.size(), plan, text, exact, half_range / 15);
}

}  // namespace

int main(int argc, char** argv) {
  return example::Main([&] {
    if (argc != 2) throw std::runtime_error("usage: sentences_example FOLDER, which prepare.py has filled");
    Embed(argv[1]);
  });
}
