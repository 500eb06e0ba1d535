#pragma once

namespace xjit::detail {

/// Deletes the elements of a repeated field for whose index `doomed` holds, and keeps the order of the rest.
template <class Field, class Doomed>
void EraseElements(Field& field, Doomed doomed) {
  int kept = 0;
  for (int i = 0; i < field.size(); ++i) {
    if (!doomed(i)) field.SwapElements(kept++, i);
  }
  field.DeleteSubrange(kept, field.size() - kept);
}

}  // namespace xjit::detail
