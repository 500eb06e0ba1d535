// The cache's side of a store: loads, saves, and taking turns with other processes. No fault gets past it.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/core/detail/text.h>
#include <xjit/launch/cache/backend_call.h>
#include <xjit/launch/cache_options.h>
#include <xjit/launch/detail/backoff.h>
#include <xjit/launch/error.h>
#include <xjit/launch/signature.h>
#include <xjit/launch/store.h>
#include <xjit/launch/store/entry.h>
#include <xjit/launch/store/stable_key.h>
#include <xjit/launch/store/xxh3.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

/// A back end's part in storing, without its types. It is empty if the back end has none.
struct Serializer {
  std::string target = {};
  std::function<absl::StatusOr<std::string>(const void* executable)> serialize = {};
  std::function<absl::StatusOr<SizedExecutable>(const Signature&, std::string_view)> deserialize = {};
};

/// What one miss has seen in the store so far, so that looking again reports no fault twice.
struct StoreLookup {
  std::string outcome = {};                     // For the miss's explanation.
  std::optional<std::uint64_t> bad_entry = {};  // The hash of bytes that were damaged or refused.
  bool read_failed = false;
};

/// How a wait for other processes ended. If `compile` is false and nothing was loaded, it was given up.
struct CompileTurn {
  bool compile = false;
  std::unique_ptr<StoreLock> lock = nullptr;
  SizedExecutable loaded = {};
};

/// Any thread may use it, without the cache's mutex.
class StoreClient {
 public:
  /// Borrows `options`.
  StoreClient(const CacheOptions& options, Serializer serializer)
      : options_(options), serializer_(std::move(serializer)) {}

  bool enabled() const { return options_.store != nullptr; }

  /// Whether the config's executables go to the store.
  bool Stores(const LaunchConfig& config) const { return enabled() && WhyNotStored(config).empty(); }

  /// Empty if there is no reason.
  std::string_view WhyNotStored(const LaunchConfig& config) const {
    if (!serializer_.serialize)
      return "it is never stored, because the back end lacks Target, Serialize or Deserialize";
    return config.function().fingerprint.empty() ? "it is never stored, because the function has no fingerprint" : "";
  }

  /// A null executable if the store has no good entry.
  SizedExecutable Load(const Signature& signature, StoreLookup& lookup) {
    return Load(NamedKey(signature, serializer_.target), lookup);
  }

  /// Waits until this process holds the lock for the compile, or another has stored its result. Gives up at `deadline`
  /// or when `cancelled`. Compiles without the lock if that is faulty or slow, or at once unless it `may_wait`.
  CompileTurn AwaitTurn(const Signature& signature, StoreLookup& lookup, bool may_wait, Deadline deadline,
                        const std::atomic<bool>& cancelled) {
    // If results cannot be saved, taking turns would only make the processes compile one after another.
    if (last_save_failed_) return {.compile = true};
    const NamedKey key(signature, serializer_.target);
    for (const Backoff backoff;; backoff.Sleep(deadline)) {
      auto lock = detail::CatchAsStatus("the store", [&] { return options_.store->TryLock(key.name); });
      if (!lock.ok()) {
        Report(key, "cannot be locked", lock.status(), LaunchError::kStoreFailed);
        return {.compile = true};
      }
      // The last holder saved before it unlocked, so this look comes after the attempt to lock.
      if (SizedExecutable loaded = Load(key, lookup); loaded.executable) return {.loaded = std::move(loaded)};
      if (*lock || !may_wait) return {.compile = true, .lock = *std::move(lock)};
      if (cancelled || std::chrono::steady_clock::now() >= deadline) return {};
      if (std::chrono::duration_cast<std::chrono::milliseconds>(backoff.waited()) >= options_.max_store_wait) {
        Report(key, "cannot be locked",
               absl::DeadlineExceededError("another process held it for all of max_store_wait"),
               LaunchError::kStoreFailed);
        return {.compile = true};
      }
    }
  }

  void Save(const Signature& signature, const AnyExecutable& executable) {
    const NamedKey key(signature, serializer_.target);
    const absl::StatusOr<std::string> payload =
        detail::CatchAsStatus("the back end", [&] { return serializer_.serialize(executable.get()); });
    const absl::Status status = !payload.ok() ? payload.status() : detail::CatchAsStatus("the store", [&] {
      return options_.store->Write(key.name, detail::EncodeEntry(key.bytes, *payload));
    });
    last_save_failed_ = !status.ok();
    if (status.ok()) {
      ++saves_;
    } else if (payload.ok()) {
      Report(key, "cannot be written", status, LaunchError::kStoreFailed);
    } else {
      Report(key, "cannot be serialized", status, LaunchError::kNotSerialized);
    }
  }

  /// Skips entries that are for another target, and reports those whose keys cannot be read.
  absl::StatusOr<std::vector<Signature>> List() {
    if (!enabled() || !serializer_.serialize) {
      return detail::LaunchFailure(absl::StatusCode::kFailedPrecondition, LaunchError::kStoreFailed,
                                   "listing needs a store, and a back end with Target, Serialize and Deserialize");
    }
    const auto names = detail::CatchAsStatus("the store", [&] { return options_.store->List(); });
    if (!names.ok()) return detail::WithCause(names.status(), LaunchError::kStoreFailed);
    std::vector<Signature> signatures;
    for (const std::string& name : *names) {
      const absl::StatusOr<std::string> key = KeyOf(name);
      if (key.ok()) {
        std::optional<Signature> signature = detail::ParseStableKey(*key, serializer_.target);
        if (signature) signatures.push_back(*std::move(signature));
      } else if (key.status().code() != absl::StatusCode::kNotFound) {  // Else it was evicted meanwhile.
        Count(WithContext(key.status(), absl::StrCat("stored entry ", detail::Quoted(name), " cannot be listed")));
      }
    }
    return signatures;
  }

  void FillIn(CacheStats& stats) {
    stats.loads = loads_;
    stats.saves = saves_;
    stats.load_time = std::chrono::nanoseconds(load_nanoseconds_);
    const std::lock_guard lock(error_mutex_);
    stats.store_errors = errors_;
    stats.last_store_error = last_error_;
  }

 private:
  struct NamedKey {
    NamedKey(const Signature& wanted, std::string_view target)
        : signature(wanted), bytes(detail::StableKey(wanted, target)), name(detail::EntryName(detail::Xxh3(bytes))) {}

    const Signature& signature;
    std::string bytes;
    std::string name;
  };

  SizedExecutable Load(const NamedKey& key, StoreLookup& lookup) {
    const auto start = std::chrono::steady_clock::now();
    const auto entry = detail::CatchAsStatus("the store", [&] { return options_.store->Read(key.name); });
    if (!entry.ok()) {
      if (entry.status().code() == absl::StatusCode::kNotFound) {
        lookup.outcome = "it is not in the store";
      } else if (!std::exchange(lookup.read_failed, true)) {
        lookup.outcome = Report(key, "cannot be read", entry.status(), LaunchError::kStoreFailed);
      }
      return {};
    }
    if (lookup.bad_entry && *lookup.bad_entry == detail::Xxh3(*entry)) return {};

    absl::StatusOr<EntryView> view = detail::ParseEntry(*entry);
    if (view.ok() && view->key != key.bytes) view = detail::BadEntry("it holds another key");
    absl::StatusOr<SizedExecutable> loaded = !view.ok() ? view.status() : detail::CatchAsStatus("the back end", [&] {
      return serializer_.deserialize(key.signature, view->payload);
    });
    if (!loaded.ok()) {
      lookup.bad_entry = detail::Xxh3(*entry);
      lookup.outcome = view.ok()
                           ? Report(key, "is refused by the back end", loaded.status(), LaunchError::kEntryRefused)
                           : Report(key, "is damaged", loaded.status(), LaunchError::kBadEntry);
      return {};
    }
    ++loads_;
    load_nanoseconds_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
    lookup.outcome = "it was loaded from the store";
    return *std::move(loaded);
  }

  /// An entry's name is the hash of its key, so the key can be checked without reading the rest.
  absl::StatusOr<std::string> KeyOf(const std::string& name) const {
    const auto peek = [&](std::size_t size) {
      return detail::CatchAsStatus("the store", [&] { return options_.store->Peek(name, size); });
    };
    constexpr std::size_t kUsualKeyEnd = 4096;
    absl::StatusOr<std::string> start = peek(kUsualKeyEnd);
    if (!start.ok()) return detail::WithCause(start.status(), LaunchError::kStoreFailed);
    const absl::StatusOr<EntryHeader> header = detail::ParseEntryHeader(*start);
    if (!header.ok()) return header.status();
    const std::size_t key_end = kEntryHeaderSize + header->key_size;
    if (start->size() < key_end) start = peek(key_end);
    if (!start.ok()) return detail::WithCause(start.status(), LaunchError::kStoreFailed);
    if (start->size() < key_end) return detail::BadEntry("it is cut short, at ", start->size(), " bytes");
    std::string key = start->substr(kEntryHeaderSize, header->key_size);
    if (detail::EntryName(detail::Xxh3(key)) != name) return detail::BadEntry("its key does not match its name");
    return key;
  }

  /// Counts a fault of one key's entry, and returns its description.
  std::string Report(const NamedKey& key, const char* what, const absl::Status& status, LaunchError cause) {
    const absl::Status fault = WithContext(status, absl::StrCat("stored entry ", key.name, " ", what));
    Count(detail::WithCause(WithContext(fault, key.signature.ToString()), cause));
    return std::string(fault.message());
  }

  /// Also tells the hook.
  void Count(const absl::Status& error) {
    {
      const std::lock_guard lock(error_mutex_);
      ++errors_;
      last_error_ = std::string(error.message());
    }
    const auto call_hook = [&] {
      if (options_.on_store_error) options_.on_store_error(error);
      return absl::OkStatus();
    };
    detail::CatchAsStatus("the hook", call_hook).IgnoreError();
  }

  const CacheOptions& options_;
  const Serializer serializer_;
  std::atomic<bool> last_save_failed_ = false;
  std::atomic<std::uint64_t> loads_ = 0;
  std::atomic<std::uint64_t> saves_ = 0;
  std::atomic<std::int64_t> load_nanoseconds_ = 0;
  std::mutex error_mutex_;
  std::uint64_t errors_ = 0;
  std::string last_error_;
};

}  // namespace xjit::detail
