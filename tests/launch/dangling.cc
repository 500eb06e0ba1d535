// Borrows that can be neither refused nor owned. Clang warns of each misuse, and of none of the legal twins.
#include <xjit/interop/tensorflow_calls.h>
#include <xjit/launch/input.h>
#include <xjit/launch/signature.h>

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Tensor {
  int size = 0;
};

template <>
struct xjit::TensorTraits<Tensor> {
  static DType Type(const Tensor&) { return DType::kInt32; }
  static std::array<int, 1> Dims(const Tensor& tensor) { return {tensor.size}; }
};

/// Stands for every message of a GraphDef.
struct Message {
  using Messages = std::vector<Message>;
  static const Message& default_instance();
  const Message &node(int) const, &function(int) const, &node_def(int) const, &shape(int) const;
  const Messages &node() const, &function() const, &node_def() const, &func() const, &dim() const, &gradient() const;
  const Message &library() const, &signature() const;
  const std::string &op() const, &name() const, &input(int) const, &gradient_func() const;
  int input_size() const;

  struct Shape {
    const std::vector<std::string>& dim() const;
    bool unknown_rank() const;
    int dim_size() const;
  };
  struct List {
    const Shape& shape(int) const;
    const std::vector<Shape>& shape() const;
    const std::vector<std::string>& s() const;
    const std::vector<int>& type() const;
    const Messages& func() const;
  };
  struct Attribute {
    static const Attribute& default_instance();
    const List& list() const;
    const Shape& shape() const;
    const std::string& s() const;
    const Message& func() const;
    bool has_shape() const, has_func() const, b() const;
    int i() const;
  };
  const std::map<std::string, Attribute>& attr() const;
};

std::unique_ptr<Message> LoadGraph();
std::vector<xjit::Input<Tensor>> MakeInputs();
xjit::Signature MakeSignature();
std::size_t Launch(const xjit::InputSpan<Tensor>& inputs);

std::size_t Legal(const Tensor& x) {
  return Launch({x, Tensor()}) + Launch(MakeInputs()) + MakeSignature().inputs().size() +
         xjit::FindModuleCalls(*LoadGraph()).size();
}

#ifdef XJIT_MISUSE
std::size_t Dangling(const Tensor& x) {
  const xjit::InputSpan<Tensor> listed = {x, x};           // expected-warning {{will be destroyed}}
  const xjit::InputSpan<Tensor> made = MakeInputs();       // expected-warning {{will be destroyed}}
  const auto specs = MakeSignature().inputs();             // expected-warning {{will be destroyed}}
  const auto calls = xjit::FindModuleCalls(*LoadGraph());  // expected-warning {{will be destroyed}}
  return Launch(listed) + Launch(made) + specs.size() + calls.size();
}

xjit::Input<Tensor> OfLocal() {
  const Tensor local;
  return {local};  // expected-warning {{stack memory}}
}
#endif
