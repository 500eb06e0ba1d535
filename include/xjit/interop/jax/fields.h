// Reads FlatBuffers tables without generated code.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::jax_export {

/// Reads fields by slot number, verifying each before it is touched. A field that is absent or damaged is empty.
class Fields {
 public:
  using Table = flatbuffers::Table;

  explicit Fields(std::string_view bytes)
      : start_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        verifier_(start_, bytes.size()),
        allowance_(64 * bytes.size()) {}

  bool ok() const { return ok_; }
  bool Require(bool condition) { return ok_ = ok_ && condition; }

  const Table* Root() {
    return Require(verifier_.VerifyOffset(0) != 0) ? Opened(flatbuffers::GetRoot<Table>(start_)) : nullptr;
  }

  template <class T>
  T Scalar(const Table* table, int slot) {
    const bool sound = table != nullptr && Require(table->VerifyField<T>(verifier_, Offset(slot), sizeof(T)));
    return sound ? table->GetField<T>(Offset(slot), 0) : 0;
  }

  template <class T>
  const flatbuffers::Vector<T>* Vector(const Table* table, int slot) {
    const auto* vector = Pointer<flatbuffers::Vector<T>>(table, slot);
    return Require(verifier_.VerifyVector(vector)) ? vector : nullptr;
  }

  template <class T>
  std::vector<std::size_t> Indices(const Table* table, int slot) {
    const auto* vector = Vector<T>(table, slot);
    return vector == nullptr ? std::vector<std::size_t>() : std::vector<std::size_t>(vector->begin(), vector->end());
  }

  std::string String(const Table* table, int slot) { return Copy(Pointer<flatbuffers::String>(table, slot)); }

  std::vector<std::string> Strings(const Table* table, int slot) {
    std::vector<std::string> strings;
    for (const auto* string : Items<flatbuffers::String>(table, slot)) strings.push_back(Copy(string));
    return strings;
  }

  const Table* Child(const Table* table, int slot) {
    const Table* child = Pointer<Table>(table, slot);
    return child != nullptr ? Opened(child) : nullptr;
  }

  std::vector<const Table*> Tables(const Table* table, int slot) {
    std::vector<const Table*> tables = Items<Table>(table, slot);
    for (const Table*& item : tables) item = Opened(item);
    return tables;
  }

 private:
  static flatbuffers::voffset_t Offset(int slot) { return static_cast<flatbuffers::voffset_t>(4 + 2 * slot); }

  // Offsets may share a target, so what is copied out is counted against the size of the file.
  bool Spend(std::size_t bytes) {
    if (Require(bytes <= allowance_)) allowance_ -= bytes;
    return ok_;
  }

  const Table* Opened(const Table* table) {
    return Require(table->VerifyTableStart(verifier_) && verifier_.EndTable()) ? table : nullptr;
  }

  template <class T>
  const T* Pointer(const Table* table, int slot) {
    const bool sound = table != nullptr && Require(table->VerifyOffset(verifier_, Offset(slot)));
    return sound ? table->GetPointer<const T*>(Offset(slot)) : nullptr;
  }

  template <class T>
  std::vector<const T*> Items(const Table* table, int slot) {
    std::vector<const T*> items;
    const auto* vector = Vector<flatbuffers::Offset<T>>(table, slot);
    for (flatbuffers::uoffset_t i = 0; vector != nullptr && i < vector->size() && Spend(sizeof(T*)); ++i) {
      const auto position = static_cast<std::size_t>(vector->Data() - start_) + i * sizeof(flatbuffers::uoffset_t);
      if (Require(verifier_.VerifyOffset(position) != 0)) items.push_back(vector->Get(i));
    }
    return items;
  }

  std::string Copy(const flatbuffers::String* string) {
    return string != nullptr && Require(verifier_.VerifyString(string)) && Spend(string->size()) ? string->str() : "";
  }

  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
  std::size_t allowance_;
  bool ok_ = true;
};

}  // namespace xjit::detail::jax_export
