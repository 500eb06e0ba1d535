// Calls a compiled function from many threads, with changing shapes and mutable variables, for any compiler.
//
//     xjit::CompileCache cache(backend, {.budget_bytes = 256 << 20});
//     absl::StatusOr<xjit::LaunchConfig> config =
//         xjit::LaunchConfig::Create({.type = "CPU"}, {.name = "step", .inputs = 2, .resources = {1}});
//     const xjit::Launcher step(cache, *config);
//     absl::StatusOr<xjit::LaunchResult> result = step.Launch({x, &weights}, outputs);
//
// See docs/launch.md.
#pragma once

#include <xjit/launch/cache.h>
#include <xjit/launch/config.h>
#include <xjit/launch/input.h>
#include <xjit/launch/launcher.h>
#include <xjit/launch/signature.h>
#include <xjit/launch/store.h>
#include <xjit/launch/variable.h>
#include <xjit/launch/xla_device.h>
