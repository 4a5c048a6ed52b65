cc_library(
    name = "pkcs11",
    hdrs = ["include/p11-kit-1/p11-kit/pkcs11.h"],
    includes = ["include/p11-kit-1"],
    visibility = ["//visibility:public"],
)
