// xjit's CPU lookups as a Python extension on NumPy arrays, so that they are called as PyTorch's are, on the same
// memory. Each call reads its arguments, plans and checks afresh. A lookup is the tuple that lookups.py describes.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <absl/functional/function_ref.h>
#include <xjit/lookup.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::invalid_argument(std::string(status.message()));
}

template <class T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

struct FreshThreads {
  int concurrency() const { return threads; }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) const {
    std::vector<std::jthread> others;
    for (int k = 1; k < count; ++k) others.emplace_back(task, k);
    task(0);
  }

  int threads = 1;
} executor;

const xjit::Cpu kCpu(executor);

/// Borrows a dense array.
class Array {
 public:
  explicit Array(PyObject* object) {
    if (PyObject_GetBuffer(object, &view_, PyBUF_ND) != 0) throw std::invalid_argument("want a dense array");
  }
  Array(const Array&) = delete;
  ~Array() { PyBuffer_Release(&view_); }

  template <class T>
  absl::Span<T> As() const {
    return {static_cast<T*>(view_.buf), view_.len / sizeof(T)};
  }
  std::int64_t Size(int axis) const { return axis < view_.ndim ? view_.shape[axis] : 0; }

  bool IsWide() const { return view_.itemsize == 8; }

  /// An array of 16-bit elements holds halves.
  void WithFloats(const auto& use) const { view_.itemsize == 4 ? use(As<float>()) : use(As<xjit::Float16>()); }

 private:
  Py_buffer view_ = {};
};

class Request {
 public:
  explicit Request(PyObject* tuple)
      : format_(PyLong_AsLong(Item(tuple, 0))),
        width_(PyLong_AsLong(Item(tuple, 1))),
        table_(Item(tuple, 2)),
        indices_(Item(tuple, 3)),
        offsets_(Item(tuple, 4)) {
    if (Item(tuple, 5) != Py_None) weights_.emplace(Item(tuple, 5));
    options_.pooling = static_cast<xjit::Pooling>(PyLong_AsLong(Item(tuple, 6)));
    if (Item(tuple, 7) != Py_None) options_.padding_row = PyLong_AsLong(Item(tuple, 7));
  }

  xjit::LookupPlan Plan() const {
    return Check(xjit::Lookup(options_).Plan({table_.Size(0), width_, offsets_.Size(0) - 1, indices_.Size(0)}));
  }

  /// Calls `use(table, bags)`.
  void WithArguments(const auto& use) const {
    const auto with_types = [&]<class Index>(const auto& table, Index) {
      const auto indices = indices_.As<Index>(), offsets = offsets_.As<Index>();
      weights_ ? use(table, xjit::Bags{indices, offsets, weights_->As<float>()})
               : use(table, xjit::Bags{indices, offsets});
    };
    const auto with = [&](const auto& table) {
      indices_.IsWide() ? with_types(table, std::int64_t{}) : with_types(table, 0);
    };
    if (format_ == 0) return with(table_.As<float>());
    if (format_ == 1) return with(table_.As<xjit::Float16>());
    if (format_ == 2) return with(table_.As<xjit::BFloat16>());
    format_ == 3 ? with(xjit::Quantized<8>(table_.As<std::byte>())) : with(xjit::Quantized<4>(table_.As<std::byte>()));
  }

 private:
  static PyObject* Item(PyObject* tuple, int k) {
    if (PyObject* const item = PyTuple_GetItem(tuple, k)) return item;
    throw std::invalid_argument("want a lookup");
  }

  long format_;
  long width_;
  Array table_, indices_, offsets_;
  std::optional<Array> weights_;
  xjit::LookupOptions options_;
};

using Arguments = PyObject* const*;

/// (lookup, out)
std::int64_t Pool(Arguments arguments) {
  const Request request(arguments[0]);
  Array(arguments[1]).WithFloats([&](auto out) {
    request.WithArguments(
        [&](const auto& table, const auto& bags) { Check(request.Plan().Run(kCpu, table, bags, out)); });
  });
  return 0;
}

/// (list of lookups, out)
std::int64_t PoolAll(Arguments arguments) {
  std::deque<Request> requests;
  std::vector<xjit::TableLookup<xjit::Cpu>> lookups;
  for (Py_ssize_t k = 0; k < PyList_Size(arguments[0]); ++k) {
    const Request& request = requests.emplace_back(PyList_GetItem(arguments[0], k));
    request.WithArguments(
        [&](const auto& table, const auto& bags) { lookups.emplace_back(request.Plan(), table, bags); });
  }
  Check(xjit::RunLookups(kCpu, lookups, Array(arguments[1]).As<float>()));
  return 0;
}

/// (lookup)
std::int64_t ScratchBytes(Arguments arguments) {
  return Check(Request(arguments[0]).Plan().GradientScratchBytes(kCpu));
}

/// (lookup, upstream, rows, sums, scratch). Returns the number of rows.
std::int64_t SparseGradient(Arguments arguments) {
  const Request request(arguments[0]);
  const Array upstream(arguments[1]), rows(arguments[2]), sums(arguments[3]), scratch(arguments[4]);
  std::int64_t count = 0;
  const xjit::SparseGradient gradient{rows.As<std::int64_t>(), sums.As<float>(), &count};
  request.WithArguments([&](const auto& table, const auto& bags) {
    Check(request.Plan().RunSparseGradient(kCpu, table, bags, upstream.As<float>(), gradient, scratch.As<std::byte>()));
  });
  return count;
}

/// (lookup, upstream, gradient, scratch)
std::int64_t WeightsGradient(Arguments arguments) {
  const Request request(arguments[0]);
  const Array upstream(arguments[1]), gradient(arguments[2]), scratch(arguments[3]);
  request.WithArguments([&](const auto& table, const auto& bags) {
    Check(request.Plan().RunWeightsGradient(kCpu, table, bags, upstream.As<float>(), gradient.As<float>(),
                                            scratch.As<std::byte>()));
  });
  return 0;
}

/// (table of floats, bytes)
template <int kBits>
std::int64_t Quantize(Arguments arguments) {
  const Array table(arguments[0]), bytes(arguments[1]);
  Check(xjit::Quantize<kBits>(table.As<float>(), table.Size(0), table.Size(1), bytes.As<std::byte>()));
  return 0;
}

/// (count)
std::int64_t SetThreads(Arguments arguments) {
  return executor.threads = static_cast<int>(PyLong_AsLong(arguments[0]));
}

template <std::int64_t (*kFunction)(Arguments), int kArguments>
PyMethodDef Method(const char* name) {
  const auto call = +[](PyObject*, Arguments arguments, Py_ssize_t count) -> PyObject* {
    try {
      if (count != kArguments) throw std::invalid_argument("wrong number of arguments");
      return PyLong_FromLongLong(kFunction(arguments));
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
      return nullptr;
    }
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)), METH_FASTCALL, nullptr};
}

PyMethodDef functions[] = {Method<Pool, 2>("pool"),
                           Method<PoolAll, 2>("pool_all"),
                           Method<ScratchBytes, 1>("scratch_bytes"),
                           Method<SparseGradient, 5>("sparse_gradient"),
                           Method<WeightsGradient, 4>("weights_gradient"),
                           Method<Quantize<8>, 2>("quantize_8"),
                           Method<Quantize<4>, 2>("quantize_4"),
                           Method<SetThreads, 1>("set_threads"),
                           {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "lookup_cpu", nullptr, 0, functions, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_lookup_cpu() { return PyModule_Create(&definition); }
