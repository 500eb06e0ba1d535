// The library's pass for the command's message classes. tensorflow.cc compiles it, once for the command and the tests.
#pragma once

#include <xjit/interop/tensorflow_dedup.h>

#include <string>
#include <string_view>

#include "tensorflow_saved_model.pb.h"

namespace xjit {

extern template absl::StatusOr<TensorFlowDedup<schema::tf::GraphDef>> PlanTensorFlowDedup(const schema::tf::GraphDef&,
                                                                                          const ModelDedupOptions&);
extern template absl::StatusOr<TensorFlowDedup<schema::tf::GraphDef>> PlanTensorFlowDedup(
    const schema::tf::MetaGraphDef&, const ModelDedupOptions&);
extern template absl::StatusOr<std::string> TensorFlowDedup<schema::tf::GraphDef>::Explain(std::string_view,
                                                                                           std::string_view) const;
extern template DedupSummary TensorFlowDedup<schema::tf::GraphDef>::Summarize() const;
extern template absl::Status TensorFlowDedup<schema::tf::GraphDef>::Apply(schema::tf::GraphDef&) &&;

}  // namespace xjit
