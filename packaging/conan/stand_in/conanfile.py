"""Offers the installed Abseil as Conan's, so that the recipe can be tried without a registry."""

from conan import ConanFile
from conan.tools.gnu import PkgConfig


class InstalledAbseil(ConanFile):
    name = "abseil"
    package_type = "shared-library"

    def package_info(self) -> None:
        modules = [PkgConfig(self, f"absl_{name}") for name in ("statusor", "flat_hash_map", "flat_hash_set")]
        self.cpp_info.system_libs = [library for module in modules for library in module.libs]
        self.cpp_info.libdirs = modules[0].libdirs
        self.cpp_info.includedirs = modules[0].includedirs
