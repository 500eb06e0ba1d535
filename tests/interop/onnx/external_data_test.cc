#include <absl/strings/str_cat.h>
#include <xjit/interop/onnx_external_data.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "commands/dedup/onnx_pass.h"
#include "onnx_model.pb.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using schema::onnx::ModelProto, schema::onnx::TensorProto;

struct MemoryStorage {
  std::map<std::string, std::string> files;
  std::size_t bytes_read = 0;

  absl::StatusOr<std::uint64_t> Size(const std::string& location) const {
    if (!files.contains(location)) return absl::NotFoundError(location);
    return files.at(location).size();
  }
  absl::Status Read(const std::string& location, std::uint64_t offset, absl::Span<char> out) {
    bytes_read += files.at(location).copy(out.data(), out.size(), offset);
    return absl::OkStatus();
  }
};
static_assert(ExternalStorage<MemoryStorage> && !ExternalStorage<std::string>);

using Entries = std::map<std::string, std::string>;

void MakeExternal(TensorProto& tensor, std::int64_t bytes, const Entries& entries) {
  tensor.set_data_type(2);  // UINT8
  tensor.add_dims(bytes);
  tensor.set_data_location(1);
  for (const auto& [key, value] : entries) {
    auto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

const TensorProto* AddWeight(ModelProto& model, const std::string& location, std::size_t offset, std::size_t length,
                             Entries more = {}) {
  TensorProto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_name(absl::StrCat("w", model.graph().initializer_size() - 1));
  more.insert({{"location", location}, {"offset", absl::StrCat(offset)}, {"length", absl::StrCat(length)}});
  MakeExternal(tensor, length, more);
  return &tensor;
}

Entries EntriesOf(const TensorProto& tensor) {
  Entries entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  return entries;
}

std::size_t OffsetOf(const TensorProto& tensor) { return std::stoull(EntriesOf(tensor)["offset"]); }

std::vector<std::string> Contents(ModelProto& model, const MemoryStorage& storage) {
  std::vector<std::string> contents;
  for (const TensorProto* tensor : ExternalTensors(model)) {
    contents.push_back(storage.files.at(EntriesOf(*tensor)["location"]).substr(OffsetOf(*tensor), tensor->dims(0)));
  }
  return contents;
}

MemoryStorage Written(const std::vector<PackedFile>& packed, const MemoryStorage& old) {
  MemoryStorage storage;
  for (const PackedFile& file : packed) {
    std::string& bytes = storage.files[file.location];
    for (const PackedFile::Piece& piece : file.pieces) {
      REQUIRE(piece.to >= bytes.size());
      bytes.resize(piece.to);
      bytes += old.files.at(file.location).substr(piece.from, piece.length);
    }
    CHECK(file.unchanged == (bytes == old.files.at(file.location)));
  }
  return storage;
}

MemoryStorage ShareAndPack(ModelProto& model, MemoryStorage& storage) {
  const auto layout = ShareExternalData(model, storage);
  REQUIRE_OK(layout.status());
  const auto packed = PackExternalData(model, *layout);
  REQUIRE_OK(packed.status());
  return Written(*packed, storage);
}

absl::StatusOr<std::vector<xjit::PackedFile>> DedupWithData(ModelProto& model, MemoryStorage& storage) {
  const absl::StatusOr<xjit::ExternalLayout> layout = xjit::ShareExternalData(model, storage);
  if (!layout.ok()) return layout.status();
  auto plan = xjit::PlanOnnxDedup(model);
  if (!plan.ok()) return plan.status();
  if (absl::Status status = std::move(*plan).Apply(model); !status.ok()) return status;
  return xjit::PackExternalData(model, *layout);
}

TEST_CASE("Once their data is shared, equal external initializers merge") {
  ModelProto model;
  model.set_ir_version(9);
  model.add_opset_import()->set_version(18);
  MemoryStorage storage{{{"a", "sameelse"}, {"b", "same"}}};
  AddWeight(model, "a", 0, 4);
  AddWeight(model, "a", 4, 4);
  AddWeight(model, "b", 0, 4);
  const auto packed = DedupWithData(model, storage);
  REQUIRE_OK(packed.status());
  const MemoryStorage written = Written(*packed, storage);
  CHECK(written.files == Entries{{"a", "sameelse"}});
  CHECK(Contents(model, written) == std::vector<std::string>{"same", "else"});
}

TEST_CASE("Every tensor keeps its bytes, equal ones share them, and no file grows") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    MemoryStorage storage;
    for (const char* name : {"a", "b"}) {
      for (int i = 0; i < 40; ++i) storage.files[name] += "xy"[random() % 2];
    }
    ModelProto model;
    for (int i = 0; i < 8; ++i) {
      const char* location = random() % 2 == 0 ? "a" : "b";
      const std::size_t offset = random() % 36;
      AddWeight(model, location, offset, random() % 6);
    }
    const std::vector<std::string> before = Contents(model, storage);
    const MemoryStorage written = ShareAndPack(model, storage);
    REQUIRE(Contents(model, written) == before);
    std::set<Entries> places;
    for (const TensorProto* tensor : ExternalTensors(model)) places.insert(EntriesOf(*tensor));
    CHECK(places.size() == std::set(before.begin(), before.end()).size());
    for (const auto& file : written.files) CHECK(file.second.size() <= 40);
  }
}

TEST_CASE("Tensors are read only until they differ, and one byte parts them") {
  constexpr std::size_t kSize = 3 << 20;
  const std::size_t differs_at = GENERATE(0, 4096, 1 << 20, (3 << 20) - 1);
  MemoryStorage storage{{{"a", std::string(2 * kSize, 'x')}}};
  storage.files["a"][differs_at] = 'y';
  ModelProto model;
  AddWeight(model, "a", 0, kSize);
  AddWeight(model, "a", kSize, kSize);
  CHECK(ShareAndPack(model, storage).files["a"].size() == 2 * kSize);
  CHECK(storage.bytes_read <= 4 * differs_at + 2 * 4096);
}

TEST_CASE("Tensors that move keep the alignment that they had") {
  // Where the third of three tensors goes when the second repeats the first.
  const auto moved_to = [](std::size_t second, std::size_t third, std::size_t length) {
    MemoryStorage storage{{{"a", std::string(third, 'x') + std::string(length, 'y')}}};
    ModelProto model;
    AddWeight(model, "a", 0, 101);
    AddWeight(model, "a", second, 101);
    const TensorProto* tensor = AddWeight(model, "a", third, length);
    ShareAndPack(model, storage);
    return OffsetOf(*tensor);
  };
  CHECK(moved_to(101, 203, 7) == 101);
  CHECK(moved_to(101, 1 << 17, 7) == 104);
  CHECK(moved_to(101, 1 << 17, 100) == 128);
  CHECK(moved_to(4096, 1 << 17, 7) == 4096);  // Every tensor of the file starts a page.
  CHECK(moved_to(101, 1 << 17, 4096) == 4096);
  CHECK(moved_to(101, 1 << 17, 1 << 20) == 1 << 16);
}

TEST_CASE("Without a length, a tensor is as long as its shape says") {
  MemoryStorage storage{{{"a", "abcdabcdabcX"}}};
  ModelProto model;
  for (const char* offset : {"0", "4", "8"}) {
    MakeExternal(*model.mutable_graph()->add_initializer(), 4, {{"location", "a"}, {"offset", offset}});
  }
  CHECK(ShareAndPack(model, storage).files["a"] == "abcdabcX");
}

TEST_CASE("A checksum lasts as long as its file, and an unknown key keeps the file whole") {
  MemoryStorage storage{{{"a", "sameXsame"}, {"b", "abcd"}, {"c", "XXefgh"}}};
  ModelProto model;
  AddWeight(model, "a", 0, 4);
  const TensorProto* prepacked = AddWeight(model, "a", 5, 4, {{"prepacked_0", "key|4;1;0"}});
  const TensorProto* stays = AddWeight(model, "b", 0, 4, {{"checksum", "1"}});
  const TensorProto* moves = AddWeight(model, "c", 2, 4, {{"checksum", "2"}});
  CHECK(ShareAndPack(model, storage).files == Entries{{"a", "sameXsame"}, {"b", "abcd"}, {"c", "efgh"}});
  CHECK(OffsetOf(*prepacked) == 5);
  CHECK(EntriesOf(*stays).contains("checksum"));
  CHECK_FALSE(EntriesOf(*moves).contains("checksum"));
}

TEST_CASE("External tensors are found wherever a model can hold one") {
  ModelProto model;
  auto& attribute = *model.mutable_graph()->add_node()->add_attribute();
  const std::set<TensorProto*> tensors = {
      attribute.mutable_t(),
      attribute.add_graphs()->add_sparse_initializer()->mutable_indices(),
      model.add_training_info()->mutable_algorithm()->add_initializer(),
      model.add_functions()->add_node()->add_attribute()->mutable_g()->add_initializer(),
  };
  for (TensorProto* tensor : tensors) MakeExternal(*tensor, 1, {{"location", "a"}});
  model.mutable_graph()->add_initializer()->set_raw_data("inline");
  const std::vector<TensorProto*> found = ExternalTensors(model);
  CHECK(std::set(found.begin(), found.end()) == tensors);
  CHECK(ExternalReferences(model).size() == tensors.size());
}

TEST_CASE("A range that is malformed or passes the end of its file is refused") {
  const auto error = [](const Entries& entries) {
    MemoryStorage storage{{{"a", "1234"}}};
    ModelProto model;
    AddWeight(model, "a", 0, 4, entries);
    return std::string(ShareExternalData(model, storage).status().message());
  };
  CHECK(error({}).empty());
  CHECK(error({{"offset", "1"}}) == "the external data 'a' is truncated: it has 4 bytes, and 'w0' wants 4 at offset 1");
  CHECK(error({{"offset", "18446744073709551615"}}).starts_with("the external data 'a' is truncated"));
  CHECK(error({{"length", "-4"}}) == "the external data of 'w0' has the length '-4'; want a number of bytes");

  ModelProto model;
  AddWeight(model, "a", 0, 4);
  CHECK(PackExternalData(model, {}).status().message() == "the layout has no file 'a'");
}

}  // namespace
}  // namespace xjit::testing
