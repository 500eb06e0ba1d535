// Walks the ops of a bytecode file in order, without building them.
#pragma once

#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/bytecode/tables.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace xjit::detail::bytecode {

inline constexpr std::size_t kAbsent = std::numeric_limits<std::size_t>::max();
inline constexpr int kMaxRegionDepth = 256;

/// Values live in numbered slots, which are used again once their region has ended.
struct Slots {
  std::size_t first = 0;
  std::size_t count = 0;
};

struct Op {
  std::size_t name = 0;    ///< An index into `Tables::ops()`.
  int depth = 0;           ///< The number of ops around it.
  std::size_t region = 0;  ///< Which region of its parent it is in.
  std::size_t dictionary = kAbsent;
  std::size_t properties = kAbsent;
  Slots results;
  std::size_t result_type = kAbsent;  ///< Of the last result.
  std::string_view result_types;      ///< Starts with the type of each result, as a varint.
};

/// An op's operands come before the op, and the op before the contents of its regions.
template <class V>
concept IrVisitor = requires(V& visitor, const Op& op, Slots slots, std::size_t slot) {
  visitor.OnArguments(slots, op.depth);
  visitor.OnOperand(slot);
  visitor.OnOp(op);
};

template <IrVisitor Visitor>
class IrWalk {
 public:
  IrWalk(const Tables& tables, Visitor& visitor)
      : tables_(tables), visitor_(visitor), undeclared_values_(tables.ir().size()) {}

  void Run() {
    Scope root;
    Block(tables_.Open(tables_.ir()), root, 0);
  }

 private:
  enum Mask : std::uint8_t {
    kHasDictionary = 0x01,
    kHasResults = 0x02,
    kHasOperands = 0x04,
    kHasSuccessors = 0x08,
    kHasRegions = 0x10,
    kHasUseLists = 0x20,
    kHasProperties = 0x40,
  };
  static constexpr char kBadAttribute[] = "an attribute index is out of range";
  static constexpr char kBadType[] = "a type index is out of range";

  /// Operands count from `base`, where the nearest isolated op's values start. A region owns [`next`, `end`).
  struct Scope {
    std::size_t base = 0;
    std::size_t next = 0;
    std::size_t end = 0;
    std::size_t region = 0;
  };

  // Cursors go in and out by value: one whose address is never taken stays in registers.
  Cursor Block(Cursor cursor, Scope& scope, int depth) {
    const std::size_t names = tables_.ops().size();
    const std::size_t attributes = tables_.attribute_count();
    const std::size_t types = tables_.type_count();
    const std::size_t properties = tables_.properties_count();
    const ReadState& state = tables_.state();
    const std::size_t base = scope.base;
    const std::size_t visible = scope.end - base;

    const Flagged header = cursor.FlaggedVarint();
    if (header.flag != 0) cursor = Arguments(cursor, scope, depth);
    for (std::size_t left = cursor.Plausible(header.value); left > 0; --left) {
      Op op;
      op.depth = depth;
      op.region = scope.region;
      op.name = cursor.Within(cursor.Varint(), names, "an op name is out of range");
      const std::uint8_t mask = cursor.Byte();
      cursor.Within(cursor.Varint(), attributes, kBadAttribute);  // The location.
      if ((mask & kHasDictionary) != 0) op.dictionary = cursor.Within(cursor.Varint(), attributes, kBadAttribute);
      if ((mask & kHasProperties) != 0) {
        op.properties = cursor.Within(cursor.Varint(), properties, "a properties index is out of range");
      }
      if ((mask & kHasResults) != 0) [[likely]] {
        op.results = Define(cursor, scope, cursor.Count());
        op.result_types = cursor.rest();
        for (std::size_t i = 0; i < op.results.count; ++i) {
          op.result_type = cursor.Within(cursor.Varint(), types, kBadType);
        }
      }
      if ((mask & kHasOperands) != 0) [[likely]] {
        for (std::size_t i = cursor.Count(); i > 0; --i) {
          visitor_.OnOperand(base + cursor.Within(cursor.Varint(), visible, "an operand is out of range"));
        }
      }
      if ((mask & (kHasSuccessors | kHasUseLists)) != 0) [[unlikely]] {
        if ((mask & kHasSuccessors) != 0) cursor = SkipVarints(cursor, false);
        if ((mask & kHasUseLists) != 0 && tables_.version() >= kUseListsSince) {
          cursor = SkipUseLists(cursor, op.results.count);
        }
      }
      if (!state.ok()) break;
      visitor_.OnOp(op);
      if ((mask & kHasRegions) != 0) [[unlikely]] {
        cursor = Regions(cursor, scope, depth + 1);
      }
    }
    return cursor;
  }

  [[gnu::always_inline]] static Slots Define(Cursor& cursor, Scope& scope, std::size_t count) {
    count = cursor.Within(count, scope.end - scope.next + 1, "a region has more values than it declares");
    scope.next += count;
    return {scope.next - count, count};
  }

  Cursor Arguments(Cursor cursor, Scope& scope, int depth) {
    const Slots arguments = Define(cursor, scope, cursor.Count());
    for (std::size_t i = 0; i < arguments.count; ++i) {
      const Flagged type =
          tables_.version() >= kOptionalLocationsSince ? cursor.FlaggedVarint() : Flagged{cursor.Varint(), 1};
      cursor.Within(type.value, tables_.type_count(), kBadType);
      if (type.flag != 0) cursor.Within(cursor.Varint(), tables_.attribute_count(), kBadAttribute);
    }
    visitor_.OnArguments(arguments, depth);
    return tables_.version() >= kUseListsSince && cursor.Byte() != 0 ? SkipUseLists(cursor, arguments.count) : cursor;
  }

  [[gnu::noinline]] Cursor Regions(Cursor cursor, const Scope& outer, int depth) {
    const auto [count, isolated] = cursor.FlaggedVarint();
    if (depth > kMaxRegionDepth) {
      tables_.state().Fail("regions nest deeper than the limit of 256", cursor.position(), ModuleError::kOverLimit);
      return cursor;
    }
    const bool own_section = isolated != 0 && count > 0 && tables_.version() >= kRegionSectionsSince;
    Cursor inner = cursor;
    if (own_section) {
      const Section section = ReadSection(cursor, tables_.file());
      if (section.id != kIr) cursor.Fail("an isolated region lacks its section");
      inner = tables_.Open(section.data);
    }
    const std::size_t regions = inner.Plausible(count);
    for (std::size_t region = 0; region < regions && tables_.state().ok(); ++region) {
      std::size_t blocks = inner.Count();
      if (blocks == 0) continue;
      const std::size_t values = inner.Within(inner.Varint(), undeclared_values_ + 1, "there are too many values");
      undeclared_values_ -= values;
      Scope scope{isolated != 0 ? outer.end : outer.base, outer.end, outer.end + values, region};
      for (; blocks > 0 && tables_.state().ok(); --blocks) inner = Block(inner, scope, depth);
    }
    return own_section ? cursor : inner;
  }

  static Cursor SkipVarints(Cursor cursor, bool flagged_count) {
    const std::uint64_t count = flagged_count ? cursor.FlaggedVarint().value : cursor.Varint();
    for (std::size_t left = cursor.Plausible(count); left > 0; --left) cursor.Varint();
    return cursor;
  }

  [[gnu::noinline]] static Cursor SkipUseLists(Cursor cursor, std::size_t values) {
    for (std::size_t left = values > 1 ? cursor.Count() : 1; left > 0; --left) {
      if (values > 1) cursor.Varint();
      cursor = SkipVarints(cursor, true);
    }
    return cursor;
  }

  const Tables& tables_;
  Visitor& visitor_;
  std::size_t undeclared_values_;  // Each value takes a byte, which bounds the slots.
};

}  // namespace xjit::detail::bytecode
