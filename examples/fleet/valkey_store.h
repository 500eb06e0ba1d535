// An executable store on a Valkey or Redis server, through hiredis. The server's `maxmemory` is its budget.
#pragma once

#include <hiredis/hiredis.h>
#include <xjit/launch.h>

#include <chrono>
#include <future>
#include <initializer_list>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace example {

/// Whoever has the password can run code in every reader. The program must ignore SIGPIPE, as hiredis asks.
class ValkeyStore final : public xjit::ExecutableStore {
 public:
  ValkeyStore(std::string host, int port, std::string password)
      : host_(std::move(host)), port_(port), password_(std::move(password)) {}

  absl::StatusOr<std::string> Read(const std::string& name) override {
    const absl::StatusOr<Reply> reply = Command({"GET", kEntries + name});
    if (!reply.ok()) return reply.status();
    if ((*reply)->type == REDIS_REPLY_NIL) return absl::NotFoundError("no such entry");
    return Text(**reply);
  }

  absl::Status Write(const std::string& name, std::string_view entry) override {
    return Command({"SET", kEntries + name, entry}).status();
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    const std::string prefix = kEntries;
    std::set<std::string> names;  // A scan may give a key twice.
    std::string cursor = "0";
    do {
      const absl::StatusOr<Reply> reply = Command({"SCAN", cursor, "MATCH", prefix + "*", "COUNT", "1000"});
      if (!reply.ok()) return reply.status();
      cursor = Text(*(*reply)->element[0]);
      const redisReply& keys = *(*reply)->element[1];
      for (std::size_t i = 0; i < keys.elements; ++i) names.insert(Text(*keys.element[i]).substr(prefix.size()));
    } while (cursor != "0");
    return std::vector(names.begin(), names.end());
  }

  absl::StatusOr<std::unique_ptr<xjit::StoreLock>> TryLock(const std::string& name) override {
    std::random_device random;
    const std::string key = kLocks + name, token = std::to_string(random()) + "-" + std::to_string(random());
    const absl::StatusOr<Reply> reply = Command({"SET", key, token, "NX", "PX", std::to_string(kLease.count())});
    if (!reply.ok()) return reply.status();
    if ((*reply)->type == REDIS_REPLY_NIL) return std::unique_ptr<xjit::StoreLock>();
    return std::make_unique<Lease>(*this, key, token);
  }

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  static constexpr const char* kEntries = "xjit:entry:";
  static constexpr const char* kLocks = "xjit:lock:";
  static constexpr std::chrono::milliseconds kLease{5000};

  /// A key that expires unless its holder renews it, so that it comes free if the holder dies.
  class Lease final : public xjit::StoreLock {
   public:
    Lease(const ValkeyStore& store, const std::string& key, const std::string& token)
        : renewer_([&store, key, token, released = released_.get_future()] {
            const auto expire_in = [&](std::chrono::milliseconds time) {
              constexpr std::string_view kIfStillOurs =
                  "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end";
              store.Command({"EVAL", kIfStillOurs, "1", key, token, std::to_string(time.count())}).IgnoreError();
            };
            while (released.wait_for(kLease / 4) == std::future_status::timeout) expire_in(kLease);
            expire_in({});
          }) {}
    ~Lease() override { released_.set_value(); }

   private:
    std::promise<void> released_;
    std::jthread renewer_;
  };

  static std::string Text(const redisReply& reply) { return {reply.str, reply.len}; }

  static absl::StatusOr<Reply> Send(redisContext& connection, std::initializer_list<std::string_view> words) {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const std::string_view word : words) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    void* answer = redisCommandArgv(&connection, static_cast<int>(words.size()), starts.data(), sizes.data());
    Reply reply(static_cast<redisReply*>(answer), freeReplyObject);
    if (!reply) return absl::UnavailableError(connection.errstr);
    if (reply->type == REDIS_REPLY_ERROR) return absl::UnavailableError(Text(*reply));
    return reply;
  }

  /// Only misses come here, so each command has a connection of its own. Threads then share nothing, and a server
  /// that comes back is used again.
  absl::StatusOr<Reply> Command(std::initializer_list<std::string_view> words) const {
    constexpr timeval kTimeout{.tv_sec = 2, .tv_usec = 0};
    const std::unique_ptr<redisContext, void (*)(redisContext*)> connection(
        redisConnectWithTimeout(host_.c_str(), port_, kTimeout), redisFree);
    if (!connection) return absl::ResourceExhaustedError("out of memory");
    if (connection->err != 0 || redisSetTimeout(connection.get(), kTimeout) != REDIS_OK) {
      return absl::UnavailableError(connection->errstr);
    }
    if (absl::StatusOr<Reply> login = Send(*connection, {"AUTH", password_}); !login.ok()) return login;
    return Send(*connection, words);
  }

  std::string host_;
  int port_;
  std::string password_;
};

}  // namespace example
