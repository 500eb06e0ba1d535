// Will this XlaCallModule load on that runtime? Answered from the bytes, with no TensorFlow, MLIR or LLVM.
//
//   auto validator = xjit::CallValidator::Create(*xjit::TensorFlowTarget("tf-2.19"));
//   xjit::CallReport report = validator->Check({.module = bytes, .version = 9, .platforms = {"CPU"}});
#pragma once

#include <xjit/call_module/call.h>                 // IWYU pragma: export
#include <xjit/call_module/input.h>                // IWYU pragma: export
#include <xjit/call_module/module_bytes.h>         // IWYU pragma: export
#include <xjit/call_module/reader.h>               // IWYU pragma: export
#include <xjit/call_module/report.h>               // IWYU pragma: export
#include <xjit/call_module/summary.h>              // IWYU pragma: export
#include <xjit/call_module/target.h>               // IWYU pragma: export
#include <xjit/call_module/tensorflow_releases.h>  // IWYU pragma: export
#include <xjit/call_module/validator.h>            // IWYU pragma: export
