"""Runs nvcc."""

load("@conda//:defs.bzl", "PREFIX")

HOPPER = ["arch=compute_90a,code=sm_90a"]

EVERY_CARD_FROM_AMPERE = HOPPER + [
    "arch=compute_80,code=[sm_80,compute_80]",  # With PTX, for later cards.
    "arch=compute_89,code=sm_89",
    "arch=compute_100,code=sm_100",
    "arch=compute_120,code=sm_120",
]

# From one PTX, which later cards also use. sm_86 and sm_89 run sm_80's code.
EVERY_CARD_FROM_TURING = ["arch=compute_75,code=[sm_75,sm_80,sm_90,sm_100,sm_120,compute_75]"]

# The target_compatible_with of a test that reads nvcc's reports.
NEEDS_NVCC = select({
    "//tools/build:no_gpu": ["//tools/build:needs_nvcc"],
    "//conditions:default": [],
})

_GpuInfo = provider("The value of --gpu.", fields = ["value"])
_GPU_VALUES = ["all", "fastest", "hopper", "none"]

def _gpu_setting_impl(ctx):
    if ctx.build_setting_value not in _GPU_VALUES:
        fail("--gpu must be one of " + ", ".join(_GPU_VALUES))
    return [_GpuInfo(value = ctx.build_setting_value)]

gpu_setting = rule(implementation = _gpu_setting_impl, build_setting = config.string(flag = True))

def _chosen_cards(ctx):
    gpu = ctx.attr._gpu[_GpuInfo].value
    if gpu == "none" or (gpu == "fastest" and ctx.attr.optional):
        return []
    if gpu == "hopper":
        # The very code that an H100 runs in a release.
        return HOPPER if HOPPER[0] in ctx.attr.cards else ["arch=compute_75,code=sm_90"]
    return ctx.attr.cards

def _cuda_object_impl(ctx):
    headers = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    out = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    gxx = PREFIX + "/bin/x86_64-conda-linux-gnu-g++"
    cards = _chosen_cards(ctx)
    args = ctx.actions.args()
    if cards:
        args.add_all([PREFIX + "/bin/nvcc", "-ccbin", gxx, "-Xcompiler=-fPIC", "-O3", "-Xptxas=-v"])
        args.add_all(["--expt-relaxed-constexpr", "--threads=0", "-Werror=all-warnings"])
        args.add_all(["-Xfatbin=-compress-all", "--compress-mode=size"])  # Keeps the image under 150 MB.
        args.add_all(cards, format_each = "-gencode=%s")
    else:
        args.add_all([gxx, "-fPIC", "-xc++"])
    args.add_all(["-I.", "-std=c++20", "-DNDEBUG", "-c", ctx.file.src, "-o", out])
    outputs = [out, ctx.outputs.report]
    command = '"$@" 2>{0} || {{ cat {0} >&2; exit 1; }}'.format(ctx.outputs.report.path)
    if ctx.outputs.ptx:
        outputs.append(ctx.outputs.ptx)
        if cards:
            args.add("--keep")
        command += "; cat /dev/null $(find . -maxdepth 1 -name '*.ptx') >" + ctx.outputs.ptx.path
    ctx.actions.run_shell(
        command = command,
        arguments = [args],
        inputs = depset([ctx.file.src], transitive = [headers.compilation_context.headers]),
        outputs = outputs,
        env = {"PATH": "/usr/bin:/bin"},
        mnemonic = "Nvcc",
        progress_message = "Compiling " + ctx.file.src.short_path,
    )
    return [DefaultInfo(files = depset([out]))]

cuda_object = rule(
    doc = """Compiles one .cu file, for a cc_library's `srcs`.

    Where --gpu leaves it out, it is compiled as C++, and its kernels have no code.
    Keep abseil out of it, which makes nvcc several times slower. Sanitizers do not reach it.""",
    implementation = _cuda_object_impl,
    attrs = {
        "cards": attr.string_list(mandatory = True),
        "deps": attr.label_list(providers = [CcInfo]),
        "optional": attr.bool(doc = "No card defaults to its methods."),
        "ptx": attr.output(doc = "What the assembler was given."),
        "report": attr.output(mandatory = True, doc = "Each kernel's use of registers."),
        "src": attr.label(allow_single_file = [".cu"]),
        "_gpu": attr.label(default = "//tools/build:gpu"),
    },
)
