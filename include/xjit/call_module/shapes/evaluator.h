// Runs a module on shapes instead of tensors, as TensorFlow's refinement does, and evaluates its assertions.
#pragma once

#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/input.h>
#include <xjit/call_module/shapes/assertion_text.h>
#include <xjit/call_module/shapes/folding.h>
#include <xjit/call_module/shapes/op_shapes.h>
#include <xjit/call_module/shapes/op_view.h>
#include <xjit/call_module/shapes/program.h>
#include <xjit/call_module/shapes/shape_cache.h>
#include <xjit/call_module/shapes/size_expression.h>
#include <xjit/call_module/shapes/values.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/detail/algorithm.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::shapes {

/// The custom calls at the start and the end of a shard_map.
inline constexpr std::string_view kToShard = "SPMDFullToShardShape";
inline constexpr std::string_view kFromShard = "SPMDShardToFullShape";

/// An argument of `main`. Only a platform index or a dimension argument has a value.
struct Argument {
  PartialShape shape;
  Size value = {};
};

struct Evaluation {
  bool finished = false;  ///< False if the work passed its limit, or an attribute proved damaged.
  Faults faults;
  bool has_open_assertion = false;
  bool has_open_size = false;             ///< Of any op's result.
  std::vector<std::string> requirements;  ///< Of the assertions that could not be evaluated.
  std::vector<PartialShape> results;
  Dimensions dimensions;  ///< What `main` passes on under the names of dimension variables.
};

/// Every step is charged to the file's allowance, so the work is linear in its size however the calls nest.
class Evaluator {
 public:
  static Evaluation Run(const ModuleSummary& module, const std::vector<Argument>& arguments) {
    bytecode::ReadState state(module.header.bytes);
    const bytecode::Tables tables = TablesOf(module, state);
    if (!state.ok() || !ProgramBuilder::CanHold(tables)) return {};
    std::shared_ptr<const Program> program = TraitsOf(module).program;
    if (program == nullptr) {
      ProgramBuilder builder(tables);
      bytecode::IrWalk(tables, builder).Run();
      program = std::make_shared<const Program>(std::move(builder).Finish());
    }
    Evaluator evaluator(tables, *program);
    if (state.ok()) evaluator.RunMain(arguments);
    evaluator.out_.finished &= state.ok();
    return std::move(evaluator.out_);
  }

 private:
  using Values = std::vector<Value>;

  static constexpr int kMaxDepth = 256;  // Of calls and regions together.
  static constexpr std::size_t kMaxMessages = 64;

  /// A model calls one function with the same shapes for each of its layers.
  struct LastCall {
    Values arguments;
    Values results;
  };

  static bytecode::Tables TablesOf(const ModuleSummary& module, bytecode::ReadState& state) {
    if (const auto& kept = TraitsOf(module).tables) return {*kept, &state};
    bytecode::Cursor cursor(module.header.bytes, state);
    const auto version = static_cast<int>(bytecode::ReadHeader(cursor).bytecode_version);
    return {module.header.bytes, cursor, version, state, [](bool, const bytecode::Entry&) {}};
  }

  Evaluator(const bytecode::Tables& tables, const Program& program)
      : tables_(tables), program_(program), store_(tables), last_calls_(program_.functions.size()) {}

  void RunMain(const std::vector<Argument>& arguments) {
    const auto main = program_.function_named.find("main");
    if (main == program_.function_named.end()) return;
    Values values;
    values.reserve(arguments.size());
    for (const Argument& argument : arguments) values.push_back(ValueOf(argument));
    for (const Value& result : Call(main->second, values)) {
      PartialShape& shape = out_.results.emplace_back();
      if (!result.ranked || !store_.Spend(result.shape.size)) continue;
      shape.emplace(result.shape.begin(), result.shape.end());
      std::ranges::replace(*shape, kUnknown, kDynamicSize);
    }
    out_.finished = true;
  }

  Value ValueOf(const Argument& argument) {
    Value value;
    if (!argument.shape) return value;
    value.ranked = true;
    value.shape = store_.New(argument.shape->size());
    for (std::size_t axis = 0; axis < value.shape.size; ++axis) {
      if ((*argument.shape)[axis] >= 0) value.shape.data[axis] = (*argument.shape)[axis];
    }
    if (argument.value.known()) value.elements = store_.New(1);
    std::ranges::fill(value.elements, argument.value.value);
    return value;
  }

  const Values& Call(std::size_t index, const Values& arguments) {
    std::optional<LastCall>& last = last_calls_[index];
    std::size_t numbers = 0;
    for (const Value& argument : arguments) numbers += argument.shape.size + argument.elements.size;
    if (store_.Spend(numbers) && last && last->arguments == arguments) return last->results;
    const Function& function = program_.functions[index];
    Values results;
    if (store_.Spend(CostOf(function))) {
      Values frame(function.slot_count);
      std::size_t position = function.position + 1;
      ++open_calls_;
      results = RunRegion(position, program_.instructions[function.position].end, arguments, frame.data());
      --open_calls_;
    }
    return last.emplace(LastCall{arguments, std::move(results)}).results;
  }

  /// A call runs each instruction at most once, so it pays for them all at the start.
  std::size_t CostOf(const Function& function) const {
    const Instruction& first = program_.instructions[function.position];
    const Instruction& last = program_.instructions[first.end - 1];
    const std::size_t operands_and_results = last.first_type + last.result_count - first.first_operand;
    return first.end - function.position + operands_and_results + 4 * function.slot_count;
  }

  /// Runs from `position` to the region's terminator, and leaves `position` after it.
  Values RunRegion(std::size_t& position, std::size_t end, const Values& arguments, Value* frame) {
    if (++depth_ > kMaxDepth) tables_.state().Fail("calls nest too deeply", nullptr, ModuleError::kOverLimit);
    if (!tables_.state().ok()) position = end;
    Values results;
    while (position < end) {
      const Instruction& instruction = program_.instructions[position];
      const OpView op(instruction, program_.operands.data() + instruction.first_operand, frame, store_, out_.faults);
      const std::size_t regions = std::exchange(position, instruction.end) + 1;
      if (instruction.kind < OpKind::kCustomCall && instruction.result_count == 1 && !instruction.holds_call)
          [[likely]] {
        Infer(op, 0, frame[instruction.first_result]);
        continue;
      }
      if (instruction.kind == OpKind::kReturn) {
        results = OperandsOf(op);
        break;
      }
      if (instruction.kind != OpKind::kBlockArguments) {
        RunOp(op, regions, frame);
      } else if (store_.Spend(instruction.result_count)) {  // Regions share their slots, so `CostOf` misses these.
        for (std::size_t i = 0; i < instruction.result_count; ++i)
          frame[instruction.first_result + i] = i < arguments.size() ? arguments[i] : Value();
      }
    }
    --depth_;
    return results;
  }

  /// `regions` is the position of the op's first region.
  void RunOp(const OpView& op, std::size_t regions, Value* frame) {
    const Instruction& instruction = op.instruction;
    switch (instruction.kind) {
      case OpKind::kCall:
      case OpKind::kComposite:
        return RunCall(op, frame);
      case OpKind::kBranch:
        return RunBranches(op, regions, frame);
      case OpKind::kWhile:
        return RunLoop(op, regions, frame);
      case OpKind::kFunction:
        return;
      default:
        break;
    }
    // An assertion counts wherever it is, even in the body of a reduction.
    while (instruction.holds_call && regions < instruction.end) RunRegion(regions, instruction.end, {}, frame);
    // These rules look at every operand for each result. Real ops of these kinds have one result.
    const std::size_t cost = instruction.kind <= OpKind::kConcatenate ? instruction.operand_count : 0;
    for (std::size_t i = 0; i < instruction.result_count && store_.Spend(cost); ++i)
      Infer(op, i, frame[instruction.first_result + i]);
    if (instruction.kind == OpKind::kCustomCall) CheckCustomCall(op, frame);
  }

  void CheckCustomCall(const OpView& op, const Value* frame) {
    const std::string_view target = bytecode::CustomCallTarget(tables_, op.Fields());
    if (target == bytecode::kShapeAssertion) return Assert(op);
    if ((target != kToShard && target != kFromShard) || op.instruction.result_count == 0) return;
    const Numbers before = op.Operand(0).shape, after = frame[op.instruction.first_result].shape;
    if (!store_.Spend(before.size)) return;
    for (std::size_t axis = 0; axis < before.size; ++axis)
      out_.faults.splits_a_tensor |= Conflict(before[axis], after[axis]);
  }

  void RunCall(const OpView& op, Value* frame) {
    const auto role = op.instruction.kind == OpKind::kCall ? bytecode::Role::kCall : bytecode::Role::kComposite;
    const auto callee = program_.function_named.find(bytecode::Callee(tables_, op.Fields(), role));
    if (callee == program_.function_named.end()) return DefineAs(op.instruction, frame, {});
    if (open_calls_ == 1) NoteDimensions(op, program_.instructions[program_.functions[callee->second].position]);
    DefineAs(op.instruction, frame, Call(callee->second, OperandsOf(op)));
  }

  /// TensorFlow refines every branch, taken or not, and folds none.
  void RunBranches(const OpView& op, std::size_t regions, Value* frame) {
    Values merged;
    while (regions < op.instruction.end) {
      const Values results = RunRegion(regions, op.instruction.end, {}, frame);
      merged.resize(std::max(merged.size(), results.size()));
      for (std::size_t i = 0; i < results.size(); ++i) merged[i] = WithShapeOf(results[i], merged[i]);
    }
    DefineAs(op.instruction, frame, merged);
  }

  /// A loop's values change, but their shapes do not.
  void RunLoop(const OpView& op, std::size_t regions, Value* frame) {
    Values carried = OperandsOf(op);
    for (Value& value : carried) value = WithShapeOf(value, {});
    while (regions < op.instruction.end) RunRegion(regions, op.instruction.end, carried, frame);
    DefineAs(op.instruction, frame, carried);
  }

  /// What an assertion's message may quote: the operands after the condition.
  static std::vector<std::int64_t> ValuesOf(const OpView& op) {
    std::vector<std::int64_t> values;
    for (std::size_t i = 1; i < op.instruction.operand_count; ++i) values.push_back(op.Operand(i).elements[0]);
    return values;
  }

  void Assert(const OpView& op) {
    const std::uint64_t text = bytecode::FindItem(tables_, op.instruction.dictionary, "error_message");
    const std::string_view message = bytecode::StringOf(tables_, text).value_or("a shape assertion without a message");
    const std::size_t value_count = std::max<std::size_t>(op.instruction.operand_count, 1) - 1;
    const std::int64_t holds = op.SizesIn(0)[0];
    std::vector<std::string>& failed = out_.faults.failed_assertions;
    if (LacksValues(message, value_count)) {
      Note(failed, "an assertion's message has a field for which there is no value: " + ShownMessage(message));
    } else if (holds == kUnknown) {
      out_.has_open_assertion = true;
      if (out_.requirements.size() == kMaxMessages) return;
      for (std::string& one : Requirements(message, open_calls_ == 1, ValuesOf(op)))
        Note(out_.requirements, std::move(one));
    } else if (holds == 0 && failed.size() < kMaxMessages && store_.Spend(message.size() / 16)) {
      Note(failed, FilledIn(message, ValuesOf(op)));
    }
  }

  static void Note(std::vector<std::string>& messages, std::string message) {
    if (messages.size() < kMaxMessages && !Contains(messages, message)) messages.push_back(std::move(message));
  }

  /// JAX passes the dimension variables first, and tags each with its name.
  void NoteDimensions(const OpView& call, const Instruction& function) {
    auto [kind, dictionaries] = bytecode::OpenAttribute(
        tables_, bytecode::OpFields(tables_, function.dictionary, function.properties).Get("arg_attrs", 0));
    if (kind != bytecode::AttributeKind::kArray) return;
    const std::size_t count = std::min<std::size_t>(dictionaries.Count(), call.instruction.operand_count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto name =
          bytecode::StringOf(tables_, bytecode::FindItem(tables_, dictionaries.Varint(), "jax.global_constant"));
      if (!name) return;
      out_.dimensions[*name] = call.Operand(i).elements[0];
    }
  }

  static Values OperandsOf(const OpView& op) {
    Values operands(op.instruction.operand_count);
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = op.Operand(i);
    return operands;
  }

  /// A value with no elements, and with all that `a` and `b` know of its shape.
  Value WithShapeOf(const Value& a, const Value& b) {
    Value value;
    value.shape = a.ranked ? Refined(store_, a.shape, b.shape) : b.shape;
    value.ranked = a.ranked || b.ranked;
    return value;
  }

  const TensorType& ResultType(const Instruction& instruction, std::size_t i) {
    return store_.Type(program_.operands[instruction.first_type + i]);
  }

  static bool IsOpen(const Value& value) { return !value.ranked || value.shape.Has(kUnknown); }

  /// Sets the op's result `i` by its rule.
  [[gnu::always_inline]] void Infer(const OpView& op, std::size_t i, Value& result) {
    const TensorType& type = ResultType(op.instruction, i);
    result = type.value;
    if (type.is_static) {
      if (type.element_count > 0 && i == 0) {
        Fold(op, type, result);
      } else if (op.instruction.kind == OpKind::kConvert && op.Operand(0).from_size) {
        op.SizesIn(0);  // A size that becomes a float, such as the count in a mean, must not have wrapped either.
      }
      return;
    }
    const std::uint32_t type_index = program_.operands[op.instruction.first_type + i];
    result.shape = cache_.Find(op, type_index, type);
    if (result.shape.size > 0) return;
    result.shape = ResultShape(op, i, type);
    if (IsOpen(result)) {
      out_.has_open_size = true;
    } else {
      result.shape = cache_.Add(op, type_index, type, result.shape);
    }
  }

  /// Sets the results to `values`, and adds what their types tell.
  void DefineAs(const Instruction& instruction, Value* frame, const Values& values) {
    for (std::size_t i = 0; i < instruction.result_count; ++i) {
      const TensorType& type = ResultType(instruction, i);
      Value& result = frame[instruction.first_result + i] = i < values.size() ? values[i] : Value();
      if (type.value.ranked) result.shape = Refined(store_, type.value.shape, result.shape);
      result.ranked |= type.value.ranked;
      out_.has_open_size |= !type.is_static && IsOpen(result);
      if (!store_.Spend(result.shape.size)) return;
    }
  }

  const bytecode::Tables& tables_;
  const Program& program_;
  Store store_;
  ShapeCache cache_;
  std::vector<std::optional<LastCall>> last_calls_;  // By function.
  Evaluation out_;
  int depth_ = 0;
  int open_calls_ = 0;  // 1 in `main` itself.
};

}  // namespace xjit::detail::shapes
