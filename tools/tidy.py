"""usage: tidy.py TOOLCHAIN VALGRIND PKCS11 VERDICTS FILE...

Runs clang-tidy from the repository's root, for tools/lint. The first three are the prefixes of
those environments. A pass is noted in the folder VERDICTS under a hash of all that it rests on, so
no checkout checks the same thing twice.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# By the folder that they are included from.
PROTOS = {
    "proto": "stampede/v1/signer.proto",
    "client/agent": "kubernetes/external_jwt.proto",
    "server/telemetry/traces": "otlp.proto",
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)

# Parsing the libraries is most of a file's cost, but the checks also walk all that is precompiled.
# So a file gets the common headers, and each further group whose pattern it includes.
COMMON = (
    "absl/container/flat_hash_map.h",
    "absl/log/check.h",
    "absl/log/log.h",
    "absl/status/statusor.h",
    "absl/strings/str_format.h",
    "filesystem",
    "thread",
)
GROUPS = {
    r"g(test|mock)/": ("gmock/gmock.h",),
    r"grpcpp/|stampede/v1/": ("grpcpp/grpcpp.h", "stampede/v1/signer.grpc.pb.h"),
}
WORTH_PRECOMPILING = 3  # Files.


@functools.cache
def direct_includes(name: str) -> list[str]:
    for folder, proto in PROTOS.items():
        if name.startswith(proto.removesuffix("proto")):
            return [f"{folder}/{proto}"]
    return INCLUDE.findall(Path(name).read_text("utf-8")) if Path(name).is_file() else []


def reached_from(file: str) -> list[str]:
    """The file, our headers that it reaches, and the libraries' headers that those name."""
    reached = [file]
    for name in reached:
        beside = Path(name).parent
        for header in direct_includes(name):
            found = str(beside / header) if (beside / header).is_file() else header
            if found not in reached:
                reached.append(found)
    return reached


def fingerprint(file: str, environments: list[str]) -> str:
    """An environment's path holds the hash of its pins, and so stands for its contents."""
    digest = hashlib.sha256(repr(environments).encode())
    for name in ["tools/tidy.py", ".clang-tidy", *reached_from(file)]:
        if Path(name).is_file():
            digest.update(name.encode() + hashlib.sha256(Path(name).read_bytes()).digest())
    return digest.hexdigest()


def is_cuda(file: str) -> bool:
    return file.endswith((".cu", ".cuh"))


def libraries_of(file: str) -> tuple[str, ...]:
    headers: tuple[str, ...] = COMMON
    for pattern, group in GROUPS.items():
        if any(re.match(pattern, name) for name in reached_from(file)):
            headers += group
    return headers


class Tidy:
    """All targets share one set of flags, so no compilation database is needed."""

    def __init__(self, toolchain: str, valgrind: str, pkcs11: str, scratch: Path) -> None:
        self.scratch = scratch
        self.cuda = f"{toolchain}/targets/x86_64-linux"
        self.precompiled: dict[tuple[str, ...], Path] = {}
        self.flags = [
            *("-std=c++20", "-DNDEBUG", "-DPROTOBUF_USE_DLLS", "-I.", f"-isystem{scratch}"),
            *("--target=x86_64-conda-linux-gnu", f"--gcc-toolchain={toolchain}"),
            f"--sysroot={toolchain}/x86_64-conda-linux-gnu/sysroot",
            *(f"-isystem{toolchain}/include", f"-isystem{self.cuda}/include"),
            f"-idirafter{valgrind}/include",
            f"-idirafter{pkcs11}/include/p11-kit-1",
        ]
        protoc = [f"{toolchain}/bin/protoc", f"-I{toolchain}/include"]
        plugin = f"--plugin=protoc-gen-grpc={toolchain}/bin/grpc_cpp_plugin"
        outputs = [f"--cpp_out={scratch}", f"--grpc_out={scratch}"]
        for folder, proto in PROTOS.items():
            subprocess.run([*protoc, f"-I{folder}", proto, plugin, *outputs], check=True)
        # Clang's CUDA prelude includes this header of cuRAND, which the toolchain leaves out.
        (scratch / "curand_mtgp32_kernel.h").touch()

    def precompile(self, headers: tuple[str, ...]) -> None:
        source = self.scratch / f"libraries{len(self.precompiled)}.h"
        source.write_text("".join(f"#include <{name}>\n" for name in headers))
        out = self.precompiled[headers] = source.with_suffix(".pch")
        compiler = ["clang++-22", "-xc++-header", "-fpch-instantiate-templates"]
        subprocess.run([*compiler, *self.flags, source, "-o", out], check=True)

    def passes(self, file: str) -> bool:
        if is_cuda(file):
            flags = ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={self.cuda}"]
            flags.append(f"-isystem{self.cuda}/include/cccl")
        elif precompiled := self.precompiled.get(libraries_of(file)):
            flags = ["-xc++", "-include-pch", str(precompiled)]
        else:
            flags = ["-xc++"]
        command = ["clang-tidy", "--quiet", file, "--", *self.flags, *flags]
        return subprocess.run(command, check=False).returncode == 0


def main(toolchain: str, valgrind: str, pkcs11: str, verdicts: str, *files: str) -> int:
    environments = [toolchain, valgrind, pkcs11, str(shutil.which("clang-tidy"))]
    notes = {file: Path(verdicts, fingerprint(file, environments)) for file in files}
    due = [file for file in files if not notes[file].exists()]
    print(f"clang-tidy: {len(files) - len(due)} file(s) passed before, unchanged", flush=True)
    if not due:
        return 0
    Path(verdicts).mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        tidy = Tidy(toolchain, valgrind, pkcs11, Path(scratch))
        wanted = [libraries_of(file) for file in due if not is_cuda(file)]
        for headers in set(wanted):
            if wanted.count(headers) >= WORTH_PRECOMPILING:
                tidy.precompile(headers)

        def check(file: str) -> bool:
            passed = tidy.passes(file)
            # The file may have been edited meanwhile.
            if passed and notes[file].name == fingerprint(file, environments):
                notes[file].touch()
            return passed

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return 0 if all(list(pool.map(check, due))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
