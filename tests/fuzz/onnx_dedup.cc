// A libFuzzer target for dedup of an ONNX model, binary or text.
#include <xjit/interop/onnx_dedup.h>

#include "fuzz/model_checks.h"
#include "onnx_model.pb.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  xjit::schema::onnx::ModelProto model;
  if (!xjit::testing::ParseFuzzed(data, size, model)) return 0;
  const auto name = [&](int i) {
    const auto& nodes = model.graph().node();
    return std::string(i < nodes.size() && nodes[i].output_size() > 0 ? nodes[i].output(0) : "");
  };
  const xjit::ModelDedupOptions options{.ops = {{.name = "my.Writer", .writes = {1}}}};
  xjit::testing::FuzzDedup([&] { return xjit::PlanOnnxDedup(model, options); }, model, name(0), name(1));
  for (const auto* tensor : xjit::detail::onnx::ExternalTensors(model)) {
    xjit::testing::Require(static_cast<int>(tensor->data_location()) == 1);
  }
  return 0;
}
