"""Bundles, builds, runs and reports everything that needs a GPU, within ten minutes.

The bundle, build-gpu/, holds the sources and Debian's Abseil, Catch2, DLPack and nlohmann-json. Copy it to a machine
that has a GPU, nvcc, and a Python with PyTorch, JAX and matplotlib, and run this script's copy there. On a machine that
has all of these, one run does both.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPS = "examples/hosts/custom_op"
PROGRAMS = {
    "gather_test": [
        "tests/gather/cuda*test.cu",
        "tests/gather/runners/cuda_device.cu",
        "tests/gather/suite/*.cc",
        "tests/support/main.cc",
    ],
    "lookup_test": [
        "tests/lookup/*.cu",
        "tests/lookup/cases_test.cc",
        "tests/lookup/random_test.cc",
        "tests/support/main.cc",
    ],
    "first_program": ["examples/gather/first_program.cu"],
    "first_lookup": ["examples/lookup/first_lookup.cu"],
    "gather_cuda.so": ["bench/gather/cuda_module.cu"],
    "lookup_cuda.so": ["bench/lookup/cuda_module.cu"],
    **{
        f"lib{host}_gather_{device}.so": [f"{OPS}/{host}_{device}.{suffix}"]
        for host in ("torch", "jax")
        for device, suffix in (("cpu", "cc"), ("cuda", "cu"))
    },
}


def bundle(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for part in (".ci/gpu_report.py", "include", "tests", "bench", OPS, "examples/gather", "examples/lookup"):
        for path in subprocess.check_output(["git", "ls-files", part], cwd=ROOT, text=True).splitlines():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, folder / path)
    for library in ("absl", "catch2", "dlpack", "nlohmann"):
        if not Path("/usr/include", library).is_dir():
            sys.exit(f"/usr/include/{library} is missing: `.ci/run gpu` installs what the bundle needs")
        shutil.copytree(Path("/usr/include", library), folder / "third_party" / library)
    for archive in Path("/usr/lib/x86_64-linux-gnu").glob("libabsl_*.a"):
        shutil.copy(archive, folder / "third_party")
    if (data := ROOT.parent / "shared/gather/data").is_dir():
        shutil.copytree(data, folder / "shared/gather/data")


def package(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        sys.exit(f"{sys.executable} has no {name}")
    return Path(spec.origin).parent


@dataclass
class Report:
    folder: Path
    deadline: float
    failed: bool = False

    def step(self, name: str, command: list[str], limit: float) -> bool:
        """Runs a command, and keeps its verdict and its output."""
        start = time.monotonic()
        seconds = max(1, min(limit, self.deadline - start))
        done = subprocess.run(
            ["timeout", f"{seconds:.0f}", *command], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        verdict = {0: "passed", 124: "RAN OUT OF TIME"}.get(done.returncode, "FAILED")
        line = f"{name}: {verdict}, in {time.monotonic() - start:.0f} s"
        print(line, flush=True)
        with (self.folder / "report.txt").open("ab") as file:
            file.write(f"== {line}\n".encode() + done.stdout + b"\n")
        self.failed |= done.returncode != 0
        return done.returncode == 0


def build(report: Report, arch: str, against: Path | None) -> None:
    torch, jaxlib = package("torch"), package("jaxlib")
    torch_includes = torch / "include" if (torch / "include/torch").is_dir() else Path(sys.prefix, "include")
    nvcc = ["nvcc", "-std=c++20", f"-arch={arch}", "-DNDEBUG", "-Xcompiler=-fPIC", "-isystem", "third_party"]
    flags = [
        "-Itests",
        '-DXJIT_SHARED_DATA="shared"',
        "-DTORCH_TARGET_VERSION=0x020a000000000000",
        *(f"-Xcompiler=-idirafter{folder}" for folder in (jaxlib / "include", torch_includes)),
    ]
    programs = {
        name: [("include", str(path.relative_to(ROOT))) for pattern in patterns for path in sorted(ROOT.glob(pattern))]
        for name, patterns in PROGRAMS.items()
    }
    if against:
        programs["other_gather_cuda.so"] = [(str(against.resolve()), "bench/gather/cuda_module.cu")]
    objects = {unit: f"built/{number}.o" for number, unit in enumerate(sorted(set().union(*programs.values())))}

    def compile_unit(unit: tuple[str, str]) -> bool:
        headers, source = unit
        optimization = "-O1" if source.startswith("tests/") else "-O2"
        return report.step(
            source, [*nvcc, optimization, f"-I{headers}", *flags, "-c", source, "-o", objects[unit]], 600
        )

    def link(name: str) -> bool:
        archives = ",".join(str(path) for path in sorted(ROOT.glob("third_party/*.a")) if "test" not in path.name)
        libraries = [f"-Xlinker=--start-group,{archives},--end-group"]
        if "torch" in name:
            libraries.append(f"-Xlinker=--no-as-needed,{torch}/lib/libtorch.so")
        kind = ["-shared"] if name.endswith(".so") else []
        inputs = [objects[unit] for unit in programs[name]]
        return report.step(name, [*nvcc, *kind, *inputs, *libraries, "-o", f"built/{name}"], 60)

    (ROOT / "built").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_unit, objects))
        list(pool.map(link, programs))


def run(report: Report, against: bool) -> None:
    skipped = "" if (ROOT / "shared").is_dir() else "~[conformance]"
    checks = {program: [f"built/{program}"] for program in ("first_program", "first_lookup")}
    for program in ("gather_test", "lookup_test"):
        checks[f"{program}, with the large cases"] = [f"built/{program}", f"*{skipped}"]
        for tool in ("memcheck", "racecheck"):
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            checks[f"{program} under {tool}"] = [*sanitizer, f"built/{program}", f"~[large]{skipped}"]
    for host in ("jax", "torch"):
        checks[f"{host} ops"] = [sys.executable, f"{OPS}/{host}_example.py", "built", "--device", "cuda"]
    with ThreadPoolExecutor(len(checks)) as pool:
        list(pool.map(lambda name: report.step(name, checks[name], 150), checks))

    # The benchmarks have the device to themselves.
    gather = [sys.executable, "bench/gather/compare_cuda.py", "--output", str(report.folder), "--module"]
    report.step("gather's speed", [*gather, "built/gather_cuda.so"], 240)
    if against:
        report.step("the other headers' speed", [*gather, "built/other_gather_cuda.so", "--only", "decode_step"], 40)
    report.step(
        "lookup's speed", [sys.executable, "bench/lookup/compare_cuda.py", "--module", "built/lookup_cuda.so"], 120
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=ROOT / "report", help="for report.txt and gather's speed page")
    parser.add_argument("--against", type=Path, metavar="INCLUDE", help="other headers to time a small gather with")
    parser.add_argument("--build-only", metavar="ARCH", help="build for sm_90 or the like, which needs no GPU")
    arguments = parser.parse_args()
    if not (ROOT / "third_party").is_dir():
        bundle(ROOT / "build-gpu")
        script = ROOT / "build-gpu/.ci/gpu_report.py"
        if not arguments.build_only and not shutil.which("nvidia-smi"):
            print("There is no GPU here. Copy build-gpu/ to a machine with one, and run its .ci/gpu_report.py there.")
            return
        sys.exit(subprocess.call([sys.executable, script, *sys.argv[1:]]))

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "report.txt").unlink(missing_ok=True)
    report = Report(arguments.output.resolve(), time.monotonic() + (float("inf") if arguments.build_only else 580))
    build(report, arguments.build_only or "native", arguments.against)
    if not arguments.build_only:
        run(report, arguments.against is not None)
    print(f"The output of each step is in {report.folder / 'report.txt'}.")
    sys.exit(report.failed)


if __name__ == "__main__":
    main()
