// The version of xjit. Meson, CMake, Conan, vcpkg and the command all read it from here.
#pragma once

#define XJIT_VERSION_MAJOR 0
#define XJIT_VERSION_MINOR 2
#define XJIT_VERSION_PATCH 0

/// For the preprocessor to compare: version 1.2.3 is 10203.
#define XJIT_VERSION (XJIT_VERSION_MAJOR * 10000 + XJIT_VERSION_MINOR * 100 + XJIT_VERSION_PATCH)
