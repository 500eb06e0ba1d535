// XLA as a launcher's back end. A module reaches it only after the validator has accepted it for the call's inputs.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module.h>
#include <xjit/interop/jax_export.h>
#include <xjit/launch.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "pjrt.h"
#include "support/check.h"
#include "support/file.h"
#include "support/memory.h"

template <>
struct xjit::TensorTraits<pjrt::Buffer> {
  static DType Type(const pjrt::Buffer&) { return DType::kFloat32; }
  static const auto& Dims(const pjrt::Buffer& buffer) { return buffer.dims; }
};

namespace example {

/// Runs functions of the form (weights, batch) -> (new weights, loss), from the files NAME_ROWS.jax.
class XlaBackend {
 public:
  using Tensor = pjrt::Buffer;
  struct Executable {
    pjrt::Executable code;
    std::int64_t bytes;
  };

  /// Borrows `client`.
  XlaBackend(const pjrt::Client& client, std::string folder)
      : client_(client), folder_(std::move(folder)), validator_(Check(xjit::CallValidator::Create(TargetOf(client)))) {}

  static xjit::ModuleTarget TargetOf(const pjrt::Client& client) {
    const std::vector<int> version = client.stablehlo_version();
    return {.name = "the plug-in", .stablehlo = {version[0], version[1], version[2]}, .platform = client.platform()};
  }

  absl::StatusOr<Executable> Compile(const xjit::Signature& signature) {
    const std::string& name = signature.config().function().name;
    const std::string file = ReadFile(absl::StrCat(folder_, "/", name, "_", signature.inputs()[1].dims.at(0), ".jax"));
    const absl::StatusOr<xjit::JaxExport> exported = xjit::ReadJaxExport(file);
    if (!exported.ok()) return exported.status();
    if (absl::Status status = Validate(*exported, signature); !status.ok()) return status;

    ++modules_given_to_xla_;
    return Measured([&] { return client_.Compile(exported->module); });
  }

  /// PJRT gives neither its build nor the features that it compiles for, so this names the plug-in's file, XLA's flags
  /// and every feature of the processor.
  std::string Target() const {
    std::ifstream processors("/proc/cpuinfo");
    std::string features;
    while (std::getline(processors, features) && !features.starts_with("flags") && !features.starts_with("Features"))
      continue;
    const char* flags = std::getenv("XLA_FLAGS");
    return absl::StrCat(client_.platform(), "; ", std::filesystem::file_size(client_.plugin()), " bytes, modified at ",
                        std::filesystem::last_write_time(client_.plugin()).time_since_epoch().count(), "; ",
                        flags ? flags : "", "; ", features);
  }

  absl::StatusOr<std::string> Serialize(const Executable& executable) const {
    return client_.Serialize(executable.code);
  }

  absl::StatusOr<Executable> Deserialize(const xjit::Signature&, absl::string_view bytes) const {
    return Measured([&] { return client_.Deserialize({bytes.data(), bytes.size()}); });
  }

  static std::size_t SizeInBytes(const Executable& executable) { return executable.bytes; }

  absl::Status Run(const Executable& executable, xjit::Call<Tensor>& call, float& loss) const {
    PJRT_Buffer* const arguments[] = {call.input(0)->handle.get(), call.input(1)->handle.get()};
    std::vector<Tensor> results = client_.Execute(executable.code, arguments, 2);
    loss = client_.ToHost(results[1]).at(0);  // Waits, so that a step that fails leaves the weights as they were.
    call.Update(0, std::move(results[0]));
    return absl::OkStatus();
  }

  int modules_given_to_xla() const { return modules_given_to_xla_; }

 private:
  /// XLA does not say what an executable holds. This estimate is good while no other thread allocates much.
  static Executable Measured(const std::function<pjrt::Executable()>& make) {
    const std::int64_t before = HeapBytes() + GeneratedCodeBytes();
    pjrt::Executable code = make();
    return {std::move(code), std::max<std::int64_t>(0, HeapBytes() + GeneratedCodeBytes() - before)};
  }

  /// PJRT itself checks neither the platform nor more of a buffer than its size.
  absl::Status Validate(const xjit::JaxExport& exported, const xjit::Signature& signature) const {
    xjit::ModuleCall call = exported.Call();
    call.inputs.emplace();
    for (const xjit::InputSpec& input : signature.inputs()) {
      call.inputs->push_back({NameOf(input.dtype), input.dims});
    }
    const xjit::CallReport report = validator_.Check(call);
    if (report.verdict == xjit::CallVerdict::kRejected) {
      const xjit::CallFinding& first = report.findings.front();
      return absl::FailedPreconditionError(absl::StrCat(first.message, ". Remedy: ", first.remedy));
    }
    if (report.verdict == xjit::CallVerdict::kUnknown) return absl::UnknownError("the module cannot be judged");
    // The validator stands for XlaCallModule, which picks among platforms and refines shapes. Bare PJRT does neither.
    if (exported.platforms.size() != 1 || exported.uses_global_constants || exported.out_avals.size() != 2) {
      return absl::UnimplementedError("want an export for one platform, with fixed shapes and two results");
    }
    return absl::OkStatus();
  }

  const pjrt::Client& client_;
  std::string folder_;
  xjit::CallValidator validator_;
  std::atomic<int> modules_given_to_xla_ = 0;
};

}  // namespace example
