"""Runs protoc."""

load("@conda//:defs.bzl", "PREFIX")
load(":precompiled_header.bzl", "precompiled_header")

def cc_grpc_library(name, src, precompiled = True, **kwargs):
    """The messages and gRPC stubs of one .proto, included by its path inside the package.

    Args:
      name: The cc_library's name.
      src: The .proto file.
      precompiled: Whether its headers are its users' prelude. A file can have only one.
      **kwargs: Passed to the cc_library.
    """
    stem = src.removesuffix(".proto")
    srcs = [stem + ".pb.cc", stem + ".grpc.pb.cc"]
    hdrs = [stem + ".pb.h", stem + ".grpc.pb.h"]
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = srcs + hdrs,
        cmd = ("{prefix}/bin/protoc -I{package} -I{prefix}/include --cpp_out=$(RULEDIR) " +
               "--grpc_out=$(RULEDIR) --plugin=protoc-gen-grpc={prefix}/bin/grpc_cpp_plugin $<").format(
            prefix = PREFIX,
            package = native.package_name(),
        ),
    )
    native.cc_library(
        name = name + "_headers",
        hdrs = hdrs,
        defines = ["PRELUDE_FOR_GRPC"] if precompiled else [],
        includes = ["."],
    )
    preludes = {name + "_prelude": False, name + "_test_prelude": True} if precompiled else {}
    for prelude, for_tests in preludes.items():
        precompiled_header(
            name = prelude,
            for_tests = for_tests,
            includes = ["grpcpp/grpcpp.h", "grpcpp/generic/generic_stub.h", stem + ".grpc.pb.h"],
            deps = [name + "_headers"],
        )
    native.cc_library(
        name = name,
        srcs = srcs,
        deps = [name + "_headers", "@conda//:grpc++"] + preludes.keys(),
        **kwargs
    )
