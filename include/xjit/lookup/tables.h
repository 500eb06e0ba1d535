// Lookups in many tables at once, whose results make one feature row for each example.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/gather/errors.h>
#include <xjit/lookup/detail/bind.h>
#include <xjit/lookup/detail/task.h>
#include <xjit/lookup/plan.h>

#include <cstdint>
#include <type_traits>

namespace xjit {

/// One table's part in RunLookups. It copies the plan, and borrows the memory of the table and the bags, so it may be
/// kept and run again. If they do not suit the plan, RunLookups says so.
template <detail::lookup::LookupDevice Device>
class TableLookup {
 public:
  template <detail::lookup::TableFor<Device> Table, detail::lookup::BagsFor<Device> AnyBags>
  TableLookup(const LookupPlan& plan, const Table& table, const AnyBags& bags) : task_(plan.task_) {
    binder_.AddTable(table, task_);
    binder_.AddBags(bags, task_);
  }

 private:
  template <detail::lookup::LookupDevice D, detail::lookup::OutputFor<D> Out>
  friend absl::Status RunLookups(const D&, absl::Span<const TableLookup<std::type_identity_t<D>>>, Out&&);

  detail::lookup::Binder<Device> binder_;
  detail::lookup::Task task_;
};

/// Runs lookups that have the same number of bags, and may differ in all else. Row `b` of `out` is their results for
/// bag `b`, side by side. An error is that of the first table that has one; BadTableNumber gives its place in the list.
template <detail::lookup::LookupDevice Device, detail::lookup::OutputFor<Device> Out>
absl::Status RunLookups(const Device& device, absl::Span<const TableLookup<std::type_identity_t<Device>>> lookups,
                        Out&& out) {
  using namespace detail::lookup;
  const auto count = static_cast<std::int64_t>(lookups.size());
  const auto task = [&](std::int64_t k) -> const Task& { return lookups[k].task_; };
  const std::int64_t bags = count == 0 ? 0 : task(0).bags;
  Binder<Device> binder;
  std::int64_t width = 0;
  for (std::int64_t k = 0; k < count; ++k) {
    if (!lookups[k].binder_.ok()) return lookups[k].binder_.error(k);
    if (task(k).bags != bags) {
      binder.Refuse(GatherError::kBatchMismatch, {"there are ", task(k).bags, " bags, want ", bags, " as in table 0"});
      return binder.error(k);
    }
    width += task(k).width;
  }
  const Output output = binder.Write("out", out, bags, width);
  if (!binder.ok()) return binder.error();
  for (std::int64_t k = 0; k < count; ++k) {
    binder.CheckApart(task(k), {ExtentOfRows("out", output, bags, width)});
    if (!binder.ok()) return binder.error(k);
  }
  return Kernels<Device>::template Pool<kAllFormats>(device, {task, count, true, output});
}

}  // namespace xjit
