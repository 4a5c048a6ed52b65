load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load(":defs.bzl", "ABSL_LIBS", "PREFIX")

package(default_visibility = ["//visibility:public"])

exports_files(["bin/openssl"])

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = [
        "-isystem" + PREFIX + "/include",
        "-isystem" + PREFIX + "/targets/x86_64-linux/include",
        # The prebuilt abseil links only with NDEBUG, so assert never fires: use CHECK.
        "-DNDEBUG",
        "-DPROTOBUF_USE_DLLS",
        "-fstack-protector-strong",
        "-Wall",
        # Searched last, so that a precompiled prelude wins.
        "-idiraftertools/build",
        "-includeprelude.h",
    ],
    compiler = "gcc",
    cpu = "k8",
    # Not all of PREFIX: Bazel's output root lies inside it, and headers in these folders are not
    # watched for changes.
    cxx_builtin_include_directories = [
        PREFIX + "/" + folder
        for folder in "include lib/gcc targets x86_64-conda-linux-gnu".split(" ")
    ],
    cxx_flags = ["-std=c++20"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "-B" + PREFIX + "/libexec/mold",  # Holds an ld that is mold.
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-Wl,--as-needed,--disable-new-dtags,-z,relro,-z,now",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = ["-O2"],
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {
        tool: PREFIX + "/bin/x86_64-conda-linux-gnu-" + tool
        for tool in "ar cpp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "conda",
)

filegroup(name = "none")

cc_toolchain(
    name = "cc",
    all_files = "@stampede//tools/build:prelude.h",
    compiler_files = "@stampede//tools/build:prelude.h",
    dwp_files = ":none",
    linker_files = ":none",
    objcopy_files = ":none",
    strip_files = ":none",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":cc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

# Name, linker flags, dependencies. Those with no flags are headers only.
[cc_library(
    name = name,
    linkopts = flags,
    deps = deps,
) for name, flags, deps in [
    (
        "absl",
        ABSL_LIBS,
        ["@stampede//tools/build:common_headers"],
    ),
    ("boost", [], []),
    ("cli11", [], []),
    (
        "crypto",
        ["-lcrypto"],
        [],
    ),
    (
        "cudart",
        [
            "-lcudart_static",
            "-ldl",
            "-lrt",
            "-lpthread",
        ],
        [],
    ),
    (
        "grpc++",
        [
            "-lgrpc++",
            "-lgrpc",
            "-lgpr",
        ],
        [":protobuf"],
    ),
    (
        "grpc++_reflection",
        ["-lgrpc++_reflection"],
        [":grpc++"],
    ),
    (
        "gtest",
        [
            "-lgmock",
            "-lgtest",
        ],
        ["@stampede//tools/build:test_headers"],
    ),
    (
        "gtest_main",
        ["-lgmock_main"],
        [":gtest"],
    ),
    (
        "jemalloc",
        ["-Wl,--push-state,--no-as-needed,-ljemalloc,--pop-state"],
        [],
    ),
    ("json", [], []),
    (
        "prometheus",
        ["-lprometheus-cpp-core"],
        [],
    ),
    (
        "protobuf",
        [
            "-lprotobuf",
            "-lutf8_validity",
        ],
        [":absl"],
    ),
    (
        "yaml",
        ["-lyaml-cpp"],
        [],
    ),
]]
