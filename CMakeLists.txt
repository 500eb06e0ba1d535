# For FetchContent and add_subdirectory. It defines xjit::xjit and nothing else; the build is Meson's.
cmake_minimum_required(VERSION 3.19...4.0)
project(xjit LANGUAGES CXX)
if(WIN32)
  message(FATAL_ERROR "xjit needs POSIX, and does not support Windows")
elseif(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  message(WARNING "This file builds and installs nothing. Use Meson for that: see docs/install.md")
endif()

add_library(xjit::xjit INTERFACE IMPORTED GLOBAL)
target_compile_features(xjit::xjit INTERFACE cxx_std_20)
target_include_directories(xjit::xjit INTERFACE "${PROJECT_SOURCE_DIR}/include")

# A program must have one Abseil, and its project may yet add its own. So an installed one is looked for last.
function(xjit_link_abseil)
  if(NOT TARGET absl::statusor)
    find_package(absl CONFIG REQUIRED)
  endif()
  target_link_libraries(xjit::xjit INTERFACE absl::statusor absl::flat_hash_map absl::flat_hash_set absl::inlined_vector)
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL xjit_link_abseil)
