// The data that an ONNX model keeps in other files. It takes ONNX's own generated ModelProto, or any class with the
// same fields, and opens no file itself.
//
//   auto layout = xjit::ShareExternalData(model, storage);  // Before PlanOnnxDedup, which then sees equal tensors.
//   ...
//   auto files = xjit::PackExternalData(model, *layout);    // After Apply. The caller writes these files.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/interop/onnx/external_ranges.h>
#include <xjit/interop/onnx/walk.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit {

/// Reads the files that a model's locations name. A location is the model's own text: refuse one that leaves its
/// folder.
template <class S>
concept ExternalStorage = requires(S& storage, const std::string& location, std::uint64_t at, absl::Span<char> out) {
  { storage.Size(location) } -> std::convertible_to<absl::StatusOr<std::uint64_t>>;
  { storage.Read(location, at, out) } -> std::convertible_to<absl::Status>;  // Fills all of `out`.
};

/// A place where a model names a file. It borrows from the model.
struct ExternalReference {
  std::string* location = nullptr;  ///< Relative to the model's folder. Assign to it to rename the file.
  std::string_view owner = {};      ///< The name of the tensor or node.
};

/// The files of a model as they were before any tensor was removed, by location.
struct ExternalLayout {
  struct File {
    std::uint64_t size = 0;
    std::uint64_t alignment = detail::onnx::kLargestAlignment;  ///< Every tensor in it starts at a multiple of this.
  };
  std::map<std::string, File> files;
};

/// A file that a model still needs, as pieces of the old file at `location`. Zeros fill the gaps between pieces.
struct PackedFile {
  struct Piece {
    std::uint64_t from = 0;  ///< The offset in the old file.
    std::uint64_t to = 0;    ///< The offset in the new one.
    std::uint64_t length = 0;
  };
  std::string location = {};
  std::vector<Piece> pieces = {};  ///< In ascending order. The last one ends the file.
  bool unchanged = false;          ///< The one piece is the whole old file.
};

/// Pointers to every tensor of `model` whose data is in another file: initializers and attributes, dense and sparse,
/// in subgraphs, functions and training information too.
template <detail::onnx::ModelMessage Model>
auto ExternalTensors(Model& model) {
  return detail::onnx::ExternalTensors(model);
}

namespace detail::onnx {

/// ONNX Runtime's EPContext nodes hold a compiled graph or, if `embed_mode` is 0, the name of a file with one.
template <class Model>
std::vector<ExternalReference> ContextFiles(Model& model) {
  std::vector<ExternalReference> found;
  const auto search = [&](const auto& body) {
    for (const auto& node : body.node()) {
      if (node.op_type() != "EPContext" || node.domain() != "com.microsoft") continue;
      const auto names_a_file = [](const auto& mode) { return mode.name() == "embed_mode" && mode.i() == 0; };
      if (std::ranges::none_of(node.attribute(), names_a_file)) continue;
      for (const auto& attribute : node.attribute()) {
        if (attribute.name() != "ep_cache_context" || attribute.s().empty()) continue;
        // A part of the mutable `model`.
        found.push_back({const_cast<std::remove_cvref_t<decltype(attribute)>&>(attribute).mutable_s(), node.name()});
      }
    }
  };
  const auto search_under = [&](const auto& graph) { onnx::ForEachGraphUnder(graph, search); };
  search_under(model.graph());
  for (const auto& function : model.functions()) {
    search(function);
    for (const auto& node : function.node()) onnx::ForEachGraphIn(node.attribute(), search_under);
  }
  return found;
}

/// Also drops the checksum, which was that of the old file.
template <class Tensor>
void SetRange(Tensor& tensor, const std::string& location, std::uint64_t offset, std::uint64_t length) {
  const auto add = [&](const char* key, const std::string& value) {
    auto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  tensor.clear_external_data();
  add("location", location);
  add("offset", absl::StrCat(offset));
  add("length", absl::StrCat(length));
}

/// Moves `sorted` ranges towards the start of their file. Those that overlap move together, as one piece.
template <class Tensor>
std::vector<PackedFile::Piece> CloseGaps(const std::vector<std::pair<ExternalRange, Tensor*>>& sorted,
                                         std::uint64_t file_alignment) {
  std::vector<PackedFile::Piece> pieces;
  std::uint64_t written = 0;
  for (auto next = sorted.begin(); next != sorted.end();) {
    const std::uint64_t begin = next->first.offset;
    std::uint64_t end = begin, alignment = file_alignment;
    for (; next != sorted.end() && (next->first.offset < end || next->first.offset == begin); ++next) {
      end = std::max(end, next->first.offset + next->first.length);
      alignment = std::max(alignment, onnx::UsefulAlignment(next->first));
    }
    const std::uint64_t to = written + (begin - written) % alignment;
    pieces.push_back({begin, to, end - begin});
    written = to + (end - begin);
  }
  return pieces;
}

}  // namespace detail::onnx

/// Every place where `model` names a file: the locations of its external tensors, and the compiled graphs of ONNX
/// Runtime's EPContext nodes.
template <detail::onnx::ModelMessage Model>
std::vector<ExternalReference> ExternalReferences(Model& model) {
  std::vector<ExternalReference> found = detail::onnx::ContextFiles(model);
  for (auto* tensor : xjit::ExternalTensors(model)) {
    for (auto& entry : *tensor->mutable_external_data()) {
      if (entry.key() == "location") found.push_back({entry.mutable_value(), tensor->name()});
    }
  }
  return found;
}

/// Points external tensors with equal bytes at one copy of them. The model stays valid with the files that it has.
/// Bytes are compared, not hashed, with about 32 MiB in memory at a time.
/// Errors: those of `storage`; a tensor's range is malformed or passes the end of its file. `model` is then unchanged.
template <detail::onnx::ModelMessage Model, ExternalStorage Storage>
absl::StatusOr<ExternalLayout> ShareExternalData(Model& model, Storage& storage) {
  namespace onnx = detail::onnx;
  ExternalLayout layout;
  for (const ExternalReference& reference : xjit::ExternalReferences(model)) {
    if (layout.files.contains(*reference.location)) continue;
    const absl::StatusOr<std::uint64_t> size = storage.Size(*reference.location);
    if (!size.ok()) return size.status();
    layout.files[*reference.location].size = *size;
  }

  std::vector<onnx::ExternalRange> ranges;  // Each once.
  std::vector<std::vector<onnx::TensorOf<Model>*>> users;
  std::map<onnx::ExternalRange, std::size_t> indices;
  for (auto* tensor : xjit::ExternalTensors(model)) {
    const absl::StatusOr<onnx::ExternalRange> range = onnx::RangeOf(*tensor);
    if (!range.ok()) return range.status();
    ExternalLayout::File& file = layout.files[range->location];
    if (range->offset > file.size || range->length > file.size - range->offset) {
      return absl::InvalidArgumentError(absl::StrCat("the external data '", range->location, "' is truncated: it has ",
                                                     file.size, " bytes, and '", tensor->name(), "' wants ",
                                                     range->length, " at offset ", range->offset));
    }
    file.alignment = std::gcd(file.alignment, range->offset);
    if (range->open_ended) continue;
    const auto [entry, added] = indices.emplace(*range, ranges.size());
    if (added) {
      ranges.push_back(*range);
      users.emplace_back();
    }
    users[entry->second].push_back(tensor);
  }

  const absl::StatusOr<std::vector<std::size_t>> equal = onnx::FindEqualRanges(ranges, storage);
  if (!equal.ok()) return equal.status();
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const auto* shared = users[(*equal)[i]].front();
    for (auto* tensor : users[i]) {
      if (tensor != shared) *tensor->mutable_external_data() = shared->external_data();
    }
  }
  return layout;
}

/// Lays out each file again with only the bytes that `model` still uses, and gives its tensors their new offsets, so
/// that it needs the returned files from then on. No file grows, and tensors keep the alignment that runtimes use.
/// A file stays whole if an EPContext node names it, or a tensor with a key that ONNX does not define.
/// Errors: `layout` is not what ShareExternalData gave for this model. `model` is then unchanged.
template <detail::onnx::ModelMessage Model>
absl::StatusOr<std::vector<PackedFile>> PackExternalData(Model& model, const ExternalLayout& layout) {
  namespace onnx = detail::onnx;
  using Use = std::pair<onnx::ExternalRange, onnx::TensorOf<Model>*>;
  std::map<std::string, std::vector<Use>> uses_by_file;
  std::set<std::string> whole;
  for (const ExternalReference& context : onnx::ContextFiles(model)) {
    uses_by_file.try_emplace(*context.location);
    whole.insert(*context.location);
  }
  for (auto* tensor : xjit::ExternalTensors(model)) {
    const absl::StatusOr<onnx::ExternalRange> range = onnx::RangeOf(*tensor);
    if (!range.ok()) return range.status();
    uses_by_file[range->location].emplace_back(*range, tensor);
    if (range->open_ended) whole.insert(range->location);
  }
  for (const auto& entry : uses_by_file) {
    if (layout.files.contains(entry.first)) continue;
    return absl::FailedPreconditionError(absl::StrCat("the layout has no file '", entry.first, "'"));
  }

  std::vector<PackedFile> files;
  for (auto& [location, uses] : uses_by_file) {
    const ExternalLayout::File& old = layout.files.find(location)->second;
    std::ranges::sort(uses, {}, &Use::first);
    std::vector<PackedFile::Piece> pieces = onnx::CloseGaps(uses, old.alignment);
    if (whole.contains(location) || pieces.back().to + pieces.back().length == old.size) {
      files.push_back({.location = location, .pieces = {{.length = old.size}}, .unchanged = true});
      continue;
    }
    auto piece = pieces.begin();
    for (const auto& [range, tensor] : uses) {
      while (piece + 1 != pieces.end() && piece[1].from <= range.offset) ++piece;
      onnx::SetRange(*tensor, location, piece->to + (range.offset - piece->from), range.length);
    }
    files.push_back({.location = location, .pieces = std::move(pieces)});
  }
  return files;
}

}  // namespace xjit
