#include <xjit/launch/config.h>

#include <cstddef>
#include <sstream>
#include <unordered_set>
#include <vector>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

const FunctionLayout kFunction{.name = "f", .inputs = 1};
const DeviceMetadata kMetadata{
    .compile_for = "MY_JIT", .platform = "Host", .multiple_streams = true, .layout = "tiled"};
const DeviceDescription kGpu{.type = "GPU", .platform = "CUDA"};
const DeviceDescription kXla{.type = "XLA_CPU", .xla_metadata = kMetadata};
const DeviceDescription kPlugin{.type = "METAL", .pjrt_metadata = kMetadata};

TEST_CASE("The first style that fits a device settles its platform, metadata, allocator, streams and target") {
  struct Row {
    DeviceDescription device;
    bool xla;
    std::string platform;
    std::string compile_for;
    bool metadata;
  };
  const Row rows[] = {
      {{.type = "cpu"}, false, "Host", "XLA_CPU_JIT", false},
      {{.type = "CPU", .xla_metadata = kMetadata}, false, "Host", "XLA_CPU_JIT", false},
      {kGpu, false, "CUDA", "XLA_GPU_JIT", false},
      {{.type = "GPU", .platform = "ROCM", .pjrt_metadata = kMetadata}, false, "ROCM", "XLA_GPU_JIT", false},
      {kXla, true, "Host", "MY_JIT", true},
      {{.type = "X", .xla_metadata = kMetadata, .pjrt_metadata = kMetadata}, true, "Host", "MY_JIT", true},
      {kPlugin, false, "", "MY_JIT", true},
      {{.type = "TPU"}, false, "", "XLA_TPU_JIT", false},
  };
  for (const Row& row : rows) {
    const LaunchConfig config = Config(kFunction, row.device);
    INFO(config);
    CHECK(config.device_type() == absl::AsciiStrToUpper(row.device.type));
    CHECK(config.platform() == row.platform);
    CHECK(config.compile_for() == row.compile_for);
    CHECK(config.is_xla_device() == row.xla);
    CHECK(config.multiple_streams() == row.xla);
    CHECK(config.allocator() == (row.xla ? AllocatorOwner::kBackend : AllocatorOwner::kDevice));
    CHECK(config.metadata().ok() == row.metadata);
    CHECK(config.metadata().value_or(kMetadata) == kMetadata);
  }
}

TEST_CASE("Asking a plain device for metadata names the device") {
  const auto metadata = Config(kFunction, {.name = "/device:CPU:3"}).metadata();
  CHECK(Cause(metadata) == LaunchError::kNoMetadata);
  CHECK(Message(metadata).starts_with(R"(device "/device:CPU:3" has no metadata)"));
}

TEST_CASE("An unknown device fails at build until its kind is added") {
  const auto unknown = LaunchConfig::Create({.type = "npu"}, kFunction);
  CHECK(Cause(unknown) == LaunchError::kUnknownDevice);
  CHECK(Message(unknown).starts_with(R"(device "NPU:0": got type "NPU", want one of "CPU", "GPU", "TPU")"));

  const ConfigOptions options{.device_kinds = {{"Npu", "NPU_JIT", "Vendor"}, {"CPU", "EIGEN"}}};
  const LaunchConfig added = LaunchConfig::Create({.type = "npu"}, kFunction, options).value();
  CHECK(added.compile_for() == "NPU_JIT");
  CHECK(added.platform() == "Vendor");
  CHECK(LaunchConfig::Create({}, kFunction, options).value().compile_for() == "EIGEN");
}

TEST_CASE("An incomplete or contradictory device fails at build") {
  const DeviceDescription devices[] = {{.type = ""},
                                       {.ordinal = -1},
                                       {.type = "GPU"},
                                       {.name = "/device:GPU:0"},
                                       {.type = "X", .xla_metadata = DeviceMetadata{.compile_for = "J"}},
                                       {.type = "X", .pjrt_metadata = DeviceMetadata{}}};
  for (const auto& device : devices) CHECK(Cause(LaunchConfig::Create(device, kFunction)) == LaunchError::kBadDevice);
}

TEST_CASE("A bad layout fails at build, naming the list") {
  const auto error = [](const FunctionLayout& layout) {
    const auto config = LaunchConfig::Create({}, layout);
    CHECK(Cause(config) == LaunchError::kBadLayout);
    return Message(config);
  };
  CHECK(error({.name = "f", .inputs = 2, .constants = {2}}) ==
        R"(function "f": constants: got index 2, but there are 2 inputs)");
  CHECK(error({.name = "f", .inputs = 2, .resources = {-1}}).find("resources: got index -1") != std::string::npos);
  CHECK(error({.name = "f", .inputs = 2, .constants = {1, 0}}).find("got 0 after 1") != std::string::npos);
  CHECK(error({.name = "f", .inputs = 2, .resources = {1, 1}}).find("got 1 after 1") != std::string::npos);
  CHECK(error({.name = "f", .inputs = 2, .read_only = {1}}).ends_with("read_only: got argument 1, want a resource"));
  CHECK(error({.name = "f", .inputs = -1}).ends_with("got -1 inputs, want 0 to 1048576"));
  CHECK(error({.name = "f", .inputs = 1048577}).ends_with("want 0 to 1048576"));
  CHECK(error({}).ends_with("name is empty"));
}

TEST_CASE("A layout made from kinds gives them back") {
  const std::vector kinds = {InputKind::kResource, InputKind::kConstant, InputKind::kConstantResource,
                             InputKind::kArgument};
  const LaunchConfig config = Config(FunctionLayout::FromKinds("f", kinds));
  for (int index = 0; index < 4; ++index) CHECK(config.kind(index) == kinds[index]);
}

TEST_CASE("Compile options follow the platform, PjRt, reference variables and the form") {
  const auto options = [](const DeviceDescription& device, bool ref_variables, const ConfigOptions& given = {}) {
    return LaunchConfig::Create(device, {.name = "f", .has_ref_variables = ref_variables}, given)
        .value()
        .compile_options();
  };
  using Want = CompileOptions;
  CHECK(options({}, false) ==
        Want{.allow_host_custom_calls = true, .pass_through_inputs = true, .reuse_variable_buffers = true});
  CHECK(options({}, true) == Want{.allow_host_custom_calls = true});
  CHECK(options(kGpu, false) == Want{.pass_through_inputs = true, .reuse_variable_buffers = true});
  CHECK(options(kGpu, false, {.split_form = true}) == Want{.pass_through_inputs = true});
  CHECK(options(kXla, false) ==
        Want{.allow_host_custom_calls = true, .reuse_variable_buffers = true, .layout = "tiled"});
  CHECK(options(kPlugin, false) == Want{.use_pjrt = true, .reuse_variable_buffers = true, .layout = "tiled"});
  CHECK(options({}, false, {.use_pjrt = true, .compiler_flags = {{"O", "3"}}}) ==
        Want{.use_pjrt = true, .reuse_variable_buffers = true, .compiler_flags = {{"O", "3"}}});
}

FunctionLayout Versioned(FunctionLayout layout) {
  if (layout.fingerprint.empty()) layout.fingerprint = "1";
  return layout;
}

std::vector<LaunchConfig> DistinctConfigs() {
  std::vector<LaunchConfig> configs;
  for (const FunctionLayout& layout : std::vector<FunctionLayout>{
           {.name = "g"},
           {.name = "f"},
           {.name = "f", .inputs = 1, .constants = {0}},
           {.name = "f", .inputs = 1, .resources = {0}},
           {.name = "f", .inputs = 1, .constants = {0}, .resources = {0}},
           {.name = "f", .inputs = 1, .resources = {0}, .read_only = {0}},
           {.name = "f", .fingerprint = "2"},
           {.name = R"(f" version "2)"},
           {.name = std::string(1000, 'f') + "1"},
           {.name = std::string(1000, 'f') + "2"},
           {.name = "f", .fingerprint = std::string(1000, 'f') + "1"},
           {.name = "f", .fingerprint = std::string(1000, 'f') + "2"},
           {.name = "f", .attributes = {{"a", "bc"}}},
           {.name = "f", .attributes = {{"ab", "c"}}},
           {.name = "f", .has_ref_variables = true},
           {.name = "f", .must_compile = true},
       }) {
    configs.push_back(NewConfig(Versioned(layout)));
  }
  std::vector<DeviceDescription> devices = {{}, {.name = "a"}, {.ordinal = 1, .name = "a"}, {.model = "zen5"}, kGpu};
  devices.push_back({.type = "GPU", .platform = "ROCM"});
  devices.push_back({.type = "TPU", .name = "a"});
  for (const DeviceMetadata& metadata :
       std::vector<DeviceMetadata>{{"J", "P"}, {"K", "P"}, {"J", "Q"}, {"J", "P", true}, {"J", "P", false, "tiled"}}) {
    devices.push_back({.type = "X", .xla_metadata = metadata});
    devices.push_back({.type = "X", .pjrt_metadata = metadata});
  }
  for (const DeviceDescription& device : devices) configs.push_back(NewConfig(Versioned(kFunction), device));
  for (const ConfigOptions& options : std::vector<ConfigOptions>{{.use_pjrt = true},
                                                                 {.split_form = true},
                                                                 {.compiler_flags = {{"a", ""}}},
                                                                 {.device_kinds = {{"CPU", "J"}}}}) {
    configs.push_back(LaunchConfig::Create({}, Versioned(kFunction), options).value());
  }
  return configs;
}

TEST_CASE("Configs with a fingerprint are equal, and hash alike, exactly when every fact is the same") {
  const std::vector<LaunchConfig> first = DistinctConfigs();
  const std::vector<LaunchConfig> second = DistinctConfigs();
  const std::unordered_set<LaunchConfig> set(first.begin(), first.end());
  for (std::size_t i = 0; i < first.size(); ++i) {
    CHECK(set.contains(second[i]));
    for (std::size_t j = 0; j < first.size(); ++j) REQUIRE((first[i] == second[j]) == (i == j));
  }
}

TEST_CASE("Dropping tells apart names and fingerprints that print alike") {
  const std::string stem(1000, 'f');
  FakeBackend backend;
  FakeCache cache(backend);
  for (const char* name : {"1", "2"}) {
    for (const char* version : {"1", "2"}) {
      REQUIRE_OK(cache.WarmUp(Length(1, NewConfig({.name = stem + name, .inputs = 1, .fingerprint = stem + version}))));
    }
  }
  CHECK(cache.Drop(stem) == 0);
  CHECK(cache.Drop(stem + "1", stem + "2") == 1);
  CHECK(cache.Drop(stem + "1") == 1);
  CHECK(cache.stats().entries == 2);
}

TEST_CASE("A config prints on one line, with names escaped") {
  std::ostringstream out;
  out << Config({.name = "a\n", .inputs = 2, .resources = {1}, .read_only = {1}}, kGpu);
  CHECK(out.str() == R"(function "a\n"(argument, read-only resource) on "GPU:0" ordinal=0 type="GPU" )"
                     R"(compile_for="XLA_GPU_JIT" platform="CUDA" pass_through_inputs reuse_variable_buffers)");
}

TEST_CASE("A signature is checked against its config") {
  const LaunchConfig config = Config({.name = "f", .inputs = 3, .constants = {0}, .resources = {2}});
  const InputSpec constant{.dims = {2}, .bytes = std::vector<std::byte>(8)};
  const auto error = [&](std::vector<InputSpec> inputs) {
    const auto signature = Signature::Create(config, std::move(inputs));
    CHECK(Cause(signature) == LaunchError::kBadInput);
    return Message(signature);
  };
  CHECK(Signature::Create(config, {constant, {.dims = {2, 3}}, {.initialized = false}}).value().ToString() ==
        R"(function "f"(constant float32[2], argument float32[2,3], resource uninitialized))");
  CHECK(error({constant}) == R"(function "f": got 1 inputs, want 3)");
  CHECK(error({{.dims = {2}}, {}, {}}) == R"(function "f": constant 0: got 0 bytes, want 2 elements of float32)");
  CHECK(error({constant, constant, {}}).find("argument 1: got a value") != std::string::npos);
  CHECK(error({constant, {.dims = {-1, 0}}, {}}).find("argument 1: got shape [-1,0]") != std::string::npos);
  CHECK(error({constant, {.initialized = false}, {}}).ends_with("only a variable can be uninitialized"));
  CHECK(error({constant, {}, {.same_as = 1}}).find("resource 2: got same_as 1") != std::string::npos);
  CHECK(error({constant, {.dims = std::vector<std::int64_t>(1025, 1)}, {}})
            .ends_with("got rank 1025, want at most 1024"));
  CHECK(Signature::Create(config, {constant, {.dims = std::vector<std::int64_t>(1024, 1)}, {}}).ok());
}

TEST_CASE("An empty argument is a constant to the compiler") {
  CHECK(Length(0).kind(0) == InputKind::kConstant);
  CHECK(Length(1).kind(0) == InputKind::kArgument);
  CHECK(Length(0, Config({.name = "f", .inputs = 1, .resources = {0}})).kind(0) == InputKind::kResource);
}

TEST_CASE("Keys whose hashes collide are still told apart") {
  const LaunchConfig f = Config();
  const LaunchConfig g = Config({.name = "g", .inputs = 1});
  const std::int64_t one[] = {1};
  const std::int64_t two[] = {2};
  detail::HitTable table(1);
  detail::HitEntry entry({&f, one, 7}, std::make_shared<int>(), 1);
  table.Insert(entry);
  CHECK(table.Find({&f, one, 7}) != nullptr);
  CHECK(table.Find({&f, two, 7}) == nullptr);
  CHECK(table.Find({&g, one, 7}) == nullptr);
}

TEST_CASE("No constant makes the hash forget the inputs before it") {
  const std::int64_t word = GENERATE(as<std::int64_t>(), 0, -1, static_cast<std::int64_t>(0x9e3779b97f4a7c15));
  std::unordered_set<std::size_t> hashes;
  for (std::int64_t dim = 0; dim < 100; ++dim) hashes.insert(detail::HashWords(12345, {dim, 4, word, word, 4}));
  CHECK(hashes.size() == 100);
}

TEST_CASE("Element types have names and sizes, and custom ones a number") {
  CHECK(NameOf(DType::kBfloat16) == "bfloat16");
  CHECK(NameOf(DType::kFirstCustom) == "dtype(256)");
  CHECK(DTypeSize(DType::kComplex128) == 16);
  CHECK(DTypeSize(DType::kFirstCustom) == 0);
}

}  // namespace
}  // namespace xjit::testing
