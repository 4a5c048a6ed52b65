workspace(name = "stampede")

load("//tools/build:repositories.bzl", "conda_files", "conda_prefix")

conda_prefix(name = "conda")

conda_files(
    name = "pkcs11",
    paths = ["include/p11-kit-1"],
)

conda_files(
    name = "valgrind",
    paths = [
        "bin/valgrind",
        "include/valgrind",
    ],
)

register_toolchains("@conda//:toolchain")
