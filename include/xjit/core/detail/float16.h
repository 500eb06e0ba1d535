#pragma once

#include <xjit/core/float16.h>  // IWYU pragma: export
