// What protobuf's generated classes lack, or spell differently from release to release.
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

template <class Message>
const auto& UnknownFields(const Message& message) {
  if constexpr (requires { message.unknown_fields(); }) {
    return message.unknown_fields();
  } else {
    return message.GetReflection()->GetUnknownFields(message);  // Proto3 classes before protobuf 22.
  }
}

}  // namespace xjit::detail
