// Why building a config, compiling or launching failed.
#pragma once

#include <absl/status/status.h>
#include <xjit/core/detail/text.h>
#include <xjit/core/status.h>

namespace xjit {

/// Read it with `CauseOf<LaunchError>(status)`. An error from the back end's `Run` has no cause of this type.
enum class LaunchError {
  kUnknownDevice,          ///< Nothing says what to compile for on this type of device.
  kBadDevice,              ///< The device's description lacks something, or contradicts itself.
  kBadLayout,              ///< The function has no name, or an index list is wrong.
  kNoMetadata,             ///< A plain device was asked for metadata.
  kBadInput,               ///< The inputs do not fit the layout.
  kEmptyHandle,            ///< A null variable.
  kWrongDevice,            ///< A variable lives on another device.
  kUninitializedVariable,  ///< The value of a variable that has none was needed.
  kBadUpdate,              ///< An update changes a dtype, or is not for a writable variable.
  kCompileFailed,          ///< The back end failed or threw, or the scheduler discarded the compile.
  kNoScheduler,            ///< Background mode on a cache that has no scheduler.
  kDeclined,               ///< A call that has no fallback could not get its executable.
  kNotKept,                ///< A warm-up's executable could not be kept.
  kDeadlock,               ///< A call from inside `Run` or `Compile` could have deadlocked.
  kBadFolder,              ///< `DiskStore::Open` cannot use the folder, or may not trust it.
  // The rest go to `CacheOptions::on_store_error`, and fail no launch.
  kStoreFailed,    ///< The store could not read, write, lock or list.
  kBadEntry,       ///< A stored entry is damaged, cut short, or not the one that was asked for.
  kEntryRefused,   ///< The back end's `Deserialize` failed.
  kNotSerialized,  ///< The back end's `Serialize` failed.
};

namespace detail {

template <>
struct CauseTraits<LaunchError> {
  static constexpr char kPayloadKey[] = "xjit/LaunchError";
};

template <class... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status LaunchFailure(absl::StatusCode code, LaunchError cause,
                                                        const Pieces&... pieces) {
  return detail::WithCause(absl::Status(code, detail::Cat(pieces...)), cause);
}

template <class... Pieces>
absl::Status InvalidLaunch(LaunchError cause, const Pieces&... pieces) {
  return detail::LaunchFailure(absl::StatusCode::kInvalidArgument, cause, pieces...);
}

}  // namespace detail
}  // namespace xjit
