"""Parses the headers that many files include once, which saves most of a small file's time."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_COMMON = [
    "absl/container/flat_hash_map.h",
    "absl/log/check.h",
    "absl/log/log.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_format.h",
    "absl/time/time.h",
    "condition_variable",
    "filesystem",
    "fstream",
    "thread",
]
_FOR_TESTS = ["future", "gmock/gmock.h", "random"]

# What .bazelrc gives a test's source.
_TEST_FLAGS = ["-O0", "-DPRELUDE_FOR_TESTS"]

def _precompiled_header_impl(ctx):
    includes = _COMMON + ctx.attr.includes + (_FOR_TESTS if ctx.attr.for_tests else [])
    source = ctx.actions.declare_file(ctx.label.name + ".h")

    # GCC passes over a precompiled header that saw a macro otherwise than the file at hand does.
    # So of those that a target depends on, these two macros select one.
    selector = "#if defined(PRELUDE_FOR_TESTS) || defined(PRELUDE_FOR_GRPC)\n#endif\n"
    ctx.actions.write(source, selector + "".join(["#include <%s>\n" % name for name in includes]))
    out = ctx.actions.declare_file(ctx.label.name + "/prelude.h.gch")

    headers = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_compile_flags = ctx.fragments.cpp.copts + (_TEST_FLAGS if ctx.attr.for_tests else []) + ["-xc++-header"],
        preprocessor_defines = headers.defines,
        system_include_directories = headers.system_includes,
        source_file = source.path,
        output_file = out.path,
        use_pic = True,
    )
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = cc_common.get_memory_inefficient_command_line(
            feature_configuration = features,
            action_name = "c++-compile",
            variables = variables,
        ),
        inputs = depset([source], transitive = [toolchain.all_files, headers.headers]),
        outputs = [out],
        env = {"PATH": "/usr/bin:/bin"},
        mnemonic = "PrecompileHeader",
    )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset([out]),
        quote_includes = depset([out.dirname]),
    ))]

precompiled_header = rule(
    doc = """Stands in for prelude.h in the targets that depend on it, and adds the common headers.

    GCC reads the plain prelude for a file with flags of its own.""",
    implementation = _precompiled_header_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo], doc = "Generated headers among `includes`."),
        "for_tests": attr.bool(doc = "Adds GoogleTest, and serves the tests' sources alone."),
        "includes": attr.string_list(doc = "Further headers."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
