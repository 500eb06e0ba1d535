"""The Conan 2 recipe: `conan create packaging/conan -s compiler.cppstd=20 --build=missing`."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy
from conan.tools.scm import Version

OLDEST_COMPILERS = {"gcc": 12, "clang": 17, "apple-clang": 16}


class Xjit(ConanFile):
    name = "xjit"
    description = "Header-only components for ML runtimes"
    license = "Apache-2.0"
    package_type = "header-library"
    settings: Any = "os", "arch", "compiler", "build_type"
    no_copy_source = True

    @property
    def _checkout(self) -> Path:
        return Path(self.recipe_folder).parents[1]

    def set_version(self) -> None:
        header = (self._checkout / "include/xjit/version.h").read_text()
        self.version = ".".join(re.findall(r"#define XJIT_VERSION_\w+ (\d+)", header))

    def export_sources(self) -> None:
        for pattern in ("include/*", "LICENSE"):
            copy(self, pattern, self._checkout, self.export_sources_folder)

    def requirements(self) -> None:
        # Conan settles on the newest version in the first range that it meets. So this one ends where those of
        # ConanCenter's protobuf, onnx and onnxruntime do, although xjit works with later ones.
        self.requires("abseil/[>=20220623 <=20260107.1]", transitive_headers=True, transitive_libs=True)

    def validate(self) -> None:
        if self.settings.os == "Windows":
            raise ConanInvalidConfiguration("xjit needs POSIX, and does not support Windows")
        compiler = self.settings.compiler
        if Version(compiler.version) < (oldest := OLDEST_COMPILERS.get(str(compiler), 0)):
            raise ConanInvalidConfiguration(f"xjit needs {compiler} {oldest} or later")
        check_min_cppstd(self, 20)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        copy(self, "include/*", self.source_folder, self.package_folder)
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
