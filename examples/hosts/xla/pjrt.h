// As much of the PJRT C API as it takes to compile and run on one device. Nothing here is about xjit. Errors throw.
#pragma once

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace pjrt {

template <class T>
using Owned = std::unique_ptr<T, std::function<void(T*)>>;
using Executable = Owned<PJRT_LoadedExecutable>;

/// Floats on the device.
struct Buffer {
  Owned<PJRT_Buffer> handle;
  std::vector<std::int64_t> dims;
};

/// Must outlive its executables and buffers.
class Client {
 public:
  explicit Client(const char* plugin) : plugin_(plugin) {
    void* library = dlopen(plugin, RTLD_NOW | RTLD_LOCAL);
    void* get_api = library ? dlsym(library, "GetPjrtApi") : nullptr;
    if (!get_api) throw std::runtime_error(dlerror());
    api_ = reinterpret_cast<const PJRT_Api* (*)()>(get_api)();
    Call(api_->PJRT_Plugin_Initialize, {});
    client_ = {Call(api_->PJRT_Client_Create, {}).client,
               [this](PJRT_Client* client) { Call(api_->PJRT_Client_Destroy, {.client = client}); }};
    device_ = Call(api_->PJRT_Client_AddressableDevices, {.client = client_.get()}).addressable_devices[0];
  }
  Client(const Client&) = delete;

  const std::string& plugin() const { return plugin_; }

  std::string platform() const {
    const auto name = Call(api_->PJRT_Client_PlatformName, {.client = client_.get()});
    return {name.platform_name, name.platform_name_size};
  }

  /// The newest that it reads: major, minor and patch.
  std::vector<int> stablehlo_version() const {
    const auto all = Call(api_->PJRT_Plugin_Attributes, {});
    for (const PJRT_NamedValue& value : std::span(all.attributes, all.num_attributes)) {
      if (std::string_view(value.name, value.name_size) != "stablehlo_current_version") continue;
      return {value.int64_array_value, value.int64_array_value + value.value_size};
    }
    throw std::runtime_error("the plug-in does not say which StableHLO it reads");
  }

  Executable Compile(std::string_view module) const {
    // The protobuf CompileOptions{executable_build_options {num_replicas: 1 num_partitions: 1}}.
    constexpr std::string_view kOptions = "\x1a\x04\x20\x01\x28\x01", kFormat = "mlir";
    const PJRT_Program program{.struct_size = sizeof program,
                               .code = const_cast<char*>(module.data()),
                               .code_size = module.size(),
                               .format = kFormat.data(),
                               .format_size = kFormat.size()};
    const auto compiled = Call(api_->PJRT_Client_Compile, {.client = client_.get(),
                                                           .program = &program,
                                                           .compile_options = kOptions.data(),
                                                           .compile_options_size = kOptions.size()});
    return Adopt(compiled.executable);
  }

  /// The bytes are only for the same plug-in on the same hardware.
  std::string Serialize(const Executable& loaded) const {
    const Owned<PJRT_Executable> executable(
        Call(api_->PJRT_LoadedExecutable_GetExecutable, {.loaded_executable = loaded.get()}).executable,
        [this](PJRT_Executable* old) { Call(api_->PJRT_Executable_Destroy, {.executable = old}); });
    const auto out = Call(api_->PJRT_Executable_Serialize, {.executable = executable.get()});
    const Owned<PJRT_SerializedExecutable> owner(out.serialized_executable, out.serialized_executable_deleter);
    return {out.serialized_bytes, out.serialized_bytes_size};
  }

  Executable Deserialize(std::string_view bytes) const {
    return Adopt(Call(api_->PJRT_Executable_DeserializeAndLoad, {.client = client_.get(),
                                                                 .serialized_executable = bytes.data(),
                                                                 .serialized_executable_size = bytes.size()})
                     .loaded_executable);
  }

  /// Only enqueues. PJRT itself keeps what the work needs alive, and orders later uses of the results behind it.
  std::vector<Buffer> Execute(const Executable& executable, std::span<PJRT_Buffer* const> arguments,
                              std::size_t result_count) const {
    PJRT_ExecuteOptions options{.struct_size = sizeof options};
    std::vector<PJRT_Buffer*> handles(result_count);
    PJRT_Buffer* const* argument_list = arguments.data();
    PJRT_Buffer** result_list = handles.data();
    Call(api_->PJRT_LoadedExecutable_Execute, {.executable = executable.get(),
                                               .options = &options,
                                               .argument_lists = &argument_list,
                                               .num_devices = 1,
                                               .num_args = arguments.size(),
                                               .output_lists = &result_list});
    std::vector<Buffer> results;
    results.reserve(result_count);
    for (PJRT_Buffer* handle : handles) results.push_back(Adopt(handle));
    return results;
  }

  Buffer ToDevice(std::span<const float> values, std::span<const std::int64_t> dims) const {
    const auto sent = Call(api_->PJRT_Client_BufferFromHostBuffer,
                           {.client = client_.get(),
                            .data = values.data(),
                            .type = PJRT_Buffer_Type_F32,
                            .dims = dims.data(),
                            .num_dims = dims.size(),
                            .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
                            .device = device_});
    Await(sent.done_with_host_buffer);
    return Adopt(sent.buffer);
  }

  std::vector<float> ToHost(const Buffer& buffer) const {
    const std::size_t bytes = Call(api_->PJRT_Buffer_ToHostBuffer, {.src = buffer.handle.get()}).dst_size;
    std::vector<float> values(bytes / sizeof(float));
    Await(Call(api_->PJRT_Buffer_ToHostBuffer, {.src = buffer.handle.get(), .dst = values.data(), .dst_size = bytes})
              .event);
    return values;
  }

 private:
  /// Returns `arguments`, with the outputs filled in.
  template <class Result, class Arguments>
  Arguments Call(Result (*function)(Arguments*), std::type_identity_t<Arguments> arguments) const {
    arguments.struct_size = sizeof arguments;
    if constexpr (std::is_void_v<Result>) {
      function(&arguments);
    } else if (PJRT_Error* error = function(&arguments)) {
      const auto text = Call(api_->PJRT_Error_Message, {.error = error});
      const std::string message(text.message, text.message_size);
      Call(api_->PJRT_Error_Destroy, {.error = error});
      throw std::runtime_error("XLA: " + message);
    }
    return arguments;
  }

  void Await(PJRT_Event* event) const {
    const Owned<PJRT_Event> owned(event, [this](PJRT_Event* old) { Call(api_->PJRT_Event_Destroy, {.event = old}); });
    Call(api_->PJRT_Event_Await, {.event = event});
  }

  Executable Adopt(PJRT_LoadedExecutable* handle) const {
    return {handle,
            [this](PJRT_LoadedExecutable* old) { Call(api_->PJRT_LoadedExecutable_Destroy, {.executable = old}); }};
  }

  Buffer Adopt(PJRT_Buffer* handle) const {
    Owned<PJRT_Buffer> owned(handle, [this](PJRT_Buffer* old) { Call(api_->PJRT_Buffer_Destroy, {.buffer = old}); });
    const auto shape = Call(api_->PJRT_Buffer_Dimensions, {.buffer = handle});
    return {std::move(owned), {shape.dims, shape.dims + shape.num_dims}};
  }

  std::string plugin_;
  const PJRT_Api* api_ = nullptr;
  Owned<PJRT_Client> client_;
  PJRT_Device* device_ = nullptr;
};

}  // namespace pjrt
