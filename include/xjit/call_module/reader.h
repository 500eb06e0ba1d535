// Reads MLIR bytecode, versions 0 to 6, into a summary.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module/analysis/summarizer.h>
#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>

#include <memory>
#include <utility>

namespace xjit {

/// Reads only the version and the producer, which works for any bytecode version.
/// Errors: carry a `ModuleError`.
inline absl::StatusOr<ModuleHeader> ReadModuleHeader(const ModuleBytes& bytes) {
  if (!detail::bytecode::HasMagic(bytes)) {
    return detail::WithCause(absl::InvalidArgumentError("not MLIR bytecode: it does not start with ML\\xefR"),
                             ModuleError::kNotBytecode);
  }
  detail::bytecode::ReadState state(bytes);
  detail::bytecode::Cursor cursor(bytes, state);
  ModuleHeader header = detail::bytecode::ReadHeader(cursor);
  header.bytes = bytes;
  if (!state.ok()) return state.status();
  return header;
}

/// Summarizes a module. The summary borrows `bytes`, or owns a temporary. Tensor data is neither copied nor read.
/// Errors: carry a `ModuleError`. Any bytes are safe, and cost time and memory linear in their number.
inline absl::StatusOr<ModuleSummary> ReadModule(const ModuleBytes& bytes) {
  namespace bytecode = detail::bytecode;
  if (!bytecode::HasMagic(bytes)) return ReadModuleHeader(bytes).status();
  bytecode::ReadState state(bytes);
  bytecode::Cursor cursor(bytes, state);
  ModuleSummary summary;
  summary.header = bytecode::ReadHeader(cursor);
  summary.header.bytes = bytes;
  if (!state.ok()) return state.status();
  if (summary.header.bytecode_version > bytecode::kNewestVersion) {
    return detail::WithCause(absl::UnimplementedError(absl::StrCat("MLIR bytecode version: got ",
                                                                   summary.header.bytecode_version, ", want 0 to 6")),
                             ModuleError::kTooNew);
  }
  bytecode::Tables tables(bytes, cursor, static_cast<int>(summary.header.bytecode_version), state,
                          [&](bool is_type, const bytecode::Entry& entry) {
                            bytecode::NoteEntry(is_type, entry, state, detail::TraitsOf(summary));
                          });
  if (state.ok()) bytecode::Summarize(tables, summary);
  if (!state.ok()) return state.status();
  if (detail::ModuleTraits& traits = detail::TraitsOf(summary); traits.program != nullptr) {
    traits.tables = std::make_shared<const bytecode::Tables>(std::move(tables), nullptr);
  }
  return summary;
}

}  // namespace xjit
