"""Leaves one manylinux wheel in dist/. Run it as `./run wheel [OPTION]...`; the options go to `python -m build`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(sys.prefix)
# conda-forge's Abseil and protobuf need the libstdc++ of g++ 12, which came with this glibc.
PLATFORM = "manylinux_2_35_x86_64"
# The packages whose code is in the wheel.
BUNDLED = ["cli11", "flatbuffers", "libabseil", "libprotobuf", "nlohmann_json"]


def run(module: str, *arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", module, *arguments], check=False).returncode != 0:
        sys.exit(f"{module} failed")


def only_entry(folder: Path) -> Path:
    (entry,) = folder.iterdir()
    return entry


def add_licenses(wheel: Path) -> None:
    (licenses,) = wheel.glob("*.dist-info/licenses")
    for record in (PREFIX / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if package["name"] not in BUNDLED:
            continue
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if not texts.is_dir():
            sys.exit(f"pixi's cache has lost the license of {package['name']}; delete {PREFIX} and run this again")
        shutil.copytree(texts, licenses / package["name"])


def main() -> None:
    os.environ["AUDITWHEEL_LD_LIBRARY_PATH"] = str(PREFIX / "lib")
    with tempfile.TemporaryDirectory() as scratch:
        built, repaired, unpacked, packed = (
            Path(scratch, step) for step in ("built", "repaired", "unpacked", "packed")
        )
        build_dir = f"-Cbuild-dir={ROOT / 'build-wheel'}"
        run(
            "build", ROOT, "--wheel", "--no-isolation", "--skip-dependency-check", build_dir, "-o", built, *sys.argv[1:]
        )
        run("auditwheel", "repair", only_entry(built), "--plat", PLATFORM, "--only-plat", "--wheel-dir", repaired)

        run("wheel", "unpack", only_entry(repaired), "--dest", unpacked)
        add_licenses(only_entry(unpacked))
        packed.mkdir()
        run("wheel", "pack", only_entry(unpacked), "--dest-dir", packed)
        # meson-python takes the command for an extension module, which would tie it to one version of Python.
        run("wheel", "tags", only_entry(packed), "--python-tag", "py3", "--abi-tag", "none", "--remove")

        (ROOT / "dist").mkdir(exist_ok=True)
        for earlier in (ROOT / "dist").glob("xjit-*.whl"):
            earlier.unlink()
        print(shutil.move(only_entry(packed), ROOT / "dist"))


if __name__ == "__main__":
    main()
