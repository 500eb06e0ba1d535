// Two gathers from a language model, on a real text: the embedding lookup, and reordering a beam-search cache.
#include <absl/strings/str_format.h>
#include <xjit/gather.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include "support/text.h"

namespace {

using example::kVocabulary;
constexpr std::int64_t kEmbeddingWidth = 384;  // The embeddings of a MiB of text take at most 768 MiB, twice.

std::vector<float> RandomFloats(std::int64_t count) {
  std::minstd_rand random(1);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random()) / static_cast<float>(random.max());
  return values;
}

double BestMilliseconds(auto work) {
  std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
  for (int round = 0; round < 7; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

/// Gathers params [batches, rows, width] by indices [batches, picks], with xjit and with a plain loop.
absl::Status Compare(std::int64_t batches, std::int64_t rows, std::int64_t width, const std::vector<int>& indices) {
  const std::int64_t picks = static_cast<std::int64_t>(indices.size()) / batches;
  const xjit::Gather gather({.axis = 1, .batch_dims = 1});
  const absl::StatusOr<xjit::GatherPlan> plan = gather.Plan({batches, rows, width}, {batches, picks});
  if (!plan.ok()) return plan.status();

  const std::vector<float> params = RandomFloats(batches * rows * width);
  std::vector<float> out(plan->output_size());
  absl::Status status;
  const double tuned = BestMilliseconds([&] { status = plan->Run(xjit::Cpu{}, params, indices, out); });
  if (!status.ok()) return status;

  std::vector<float> expected(out.size());
  const double plain = BestMilliseconds([&] {
    for (std::int64_t i = 0; i < batches * picks; ++i) {
      std::copy_n(&params[(i / picks * rows + indices[i]) * width], width, &expected[i * width]);
    }
  });
  if (out != expected) return absl::InternalError("xjit and the plain loop disagree");
  absl::PrintF("  %.1f MB: xjit %.3f ms, a plain loop of copies %.3f ms (%.2fx), with equal results\n",
               out.size() * sizeof(float) / 1e6, tuned, plain, plain / tuned);
  return absl::OkStatus();
}

absl::Status Run(const char* path) {
  const absl::StatusOr<example::Text> text = example::ReadText(path);
  if (!text.ok()) return text.status();
  std::vector<int> tokens;
  for (const std::vector<int>& line : text->lines) tokens.insert(tokens.end(), line.begin(), line.end());
  absl::PrintF("Cut %s into %d tokens, with ids up to %d.\n", text->source, tokens.size(), std::ranges::max(tokens));

  absl::PrintF("Looking up their embeddings in a table of %d x %d floats:\n", kVocabulary, kEmbeddingWidth);
  if (absl::Status status = Compare(1, kVocabulary, kEmbeddingWidth, tokens); !status.ok()) return status;

  // Each beam continues one of its own sequence's beams, and takes over that one's keys and values.
  constexpr std::int64_t kSequences = 8, kBeams = 4, kCacheWidth = 512 * 2 * kEmbeddingWidth;
  std::vector<int> parents(kSequences * kBeams);
  for (std::size_t i = 0; i < parents.size(); ++i) parents[i] = tokens[i % tokens.size()] % kBeams;
  absl::PrintF("Reordering the key-value cache of %d sequences of %d beams:\n", kSequences, kBeams);
  return Compare(kSequences, kBeams, kCacheWidth, parents);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc <= 2 ? Run(argc == 2 ? argv[1] : XJIT_DEFAULT_TEXT) : absl::InvalidArgumentError("usage: embed_text [FILE]");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 2;
}
