// xjit's CPU gather as a Python extension, so that time_cpu.py calls it as it does the peers, on the same buffers.
#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <xjit/interop/eigen.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "call.h"

namespace {

namespace cpu = xjit::detail::cpu;

/// Cpu, held to a lower instruction set than the processor's best.
struct HeldBack {
  xjit::Cpu device;
  cpu::Machine machine;
};

}  // namespace

template <>
struct xjit::GatherDevice<HeldBack> {
  template <class T, class Index>
  static absl::Status Run(const HeldBack& held, const GatherTask<T, Index>& task) {
    return cpu::GatherByBytes(task, cpu::ThreadsOf(held.device), held.machine);
  }
};

namespace {

constexpr std::array<const char*, 5> kIsaNames = {"portable", "neon", "avx2", "avx512", "avx512_vbmi"};
std::optional<cpu::Machine> forced;

/// Takes the name of an instruction set, or "best", and returns the name of the one that is now used.
PyObject* UseIsa(PyObject*, PyObject* argument) {
  const char* const text = PyUnicode_AsUTF8AndSize(argument, nullptr);
  if (text == nullptr) return nullptr;
  const std::string_view name = text;
  cpu::Machine machine = cpu::ThisMachine();
  if (name != "best") {
    const auto* const found = std::ranges::find(kIsaNames, name);
    const auto isa = static_cast<cpu::Isa>(found - kIsaNames.begin());
    if (found == kIsaNames.end() || !xjit::detail::simd::Supports(machine.isa, isa)) {
      return PyErr_Format(PyExc_ValueError, "this processor cannot run %s", text);
    }
    machine.isa = isa;
    forced = machine;
  }
  return PyUnicode_FromString(kIsaNames.at(static_cast<int>(machine.isa)));
}

/// Takes the address of a Call, and returns 0 for success.
PyObject* GatherOn(const xjit::Cpu& device, PyObject* address) {
  const auto* const call = static_cast<const Call*>(PyLong_AsVoidPtr(address));
  if (call == nullptr) return nullptr;
  return PyLong_FromLong(forced ? call->GatherOn(HeldBack{device, *forced}) : call->GatherOn(device));
}

PyObject* OnOneThread(PyObject*, PyObject* address) { return GatherOn(xjit::Cpu{}, address); }

PyObject* OnTwoThreads(PyObject*, PyObject* address) {
  static Eigen::ThreadPool pool(2);
  const xjit::EigenExecutor executor(pool);
  return GatherOn(xjit::Cpu{executor}, address);
}

PyMethodDef functions[] = {{"use_isa", UseIsa, METH_O, nullptr},
                           {"on_one_thread", OnOneThread, METH_O, nullptr},
                           {"on_two_threads", OnTwoThreads, METH_O, nullptr},
                           {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "gather_cpu", nullptr, 0, functions, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_gather_cpu() { return PyModule_Create(&definition); }
