// The library's pass for the command's message classes. onnx.cc compiles it, once for the command and the tests.
#pragma once

#include <xjit/interop/onnx_dedup.h>

#include <string>
#include <string_view>

#include "onnx_model.pb.h"

namespace xjit {

extern template absl::StatusOr<OnnxDedup<schema::onnx::ModelProto>> PlanOnnxDedup(const schema::onnx::ModelProto&,
                                                                                  const ModelDedupOptions&);
extern template absl::StatusOr<std::string> OnnxDedup<schema::onnx::ModelProto>::Explain(std::string_view,
                                                                                         std::string_view) const;
extern template DedupSummary OnnxDedup<schema::onnx::ModelProto>::Summarize() const;
extern template absl::Status OnnxDedup<schema::onnx::ModelProto>::Apply(schema::onnx::ModelProto&) &&;

}  // namespace xjit
