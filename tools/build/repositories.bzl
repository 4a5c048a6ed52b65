"""The environments that tools/environment installs, as Bazel repositories."""

def _conda_prefix_impl(ctx):
    prefix = ctx.getenv("TOOLCHAIN_PREFIX")
    if not prefix:
        fail("TOOLCHAIN_PREFIX is not set: run Bazel through tools/bazel")
    absl = sorted([
        "-l" + file.basename.removeprefix("lib").removesuffix(".so")
        for file in ctx.path(prefix + "/lib").readdir()
        if file.basename.startswith("libabsl_") and file.basename.endswith(".so")
    ])
    ctx.file("defs.bzl", "PREFIX = %r\nABSL_LIBS = %r\n" % (prefix, absl))
    ctx.symlink(Label("//tools/build:conda.BUILD"), "BUILD.bazel")
    ctx.symlink(prefix + "/bin/openssl", "bin/openssl")

conda_prefix = repository_rule(implementation = _conda_prefix_impl)

def _conda_files_impl(ctx):
    pins = ctx.workspace_root.get_child("tools/environments/%s.yml" % ctx.name)
    ctx.watch(pins)
    installed = ctx.execute([ctx.workspace_root.get_child("tools/environment"), pins], quiet = False)
    if installed.return_code != 0:
        fail("cannot install %s: %s" % (ctx.name, installed.stderr))
    for path in ctx.attr.paths:
        ctx.symlink(installed.stdout.strip() + "/" + path, path)
    ctx.symlink(Label("//tools/build:%s.BUILD" % ctx.name), "BUILD.bazel")

conda_files = repository_rule(
    doc = "Some paths of the environment of its name, which is installed only when a target needs it.",
    implementation = _conda_files_impl,
    attrs = {"paths": attr.string_list()},
)
