"""Rules that give every Reel target the same flags and include paths."""

_FLAGS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wno-missing-field-initializers",
    # GCC takes the parts of a joined source for headers, in which private types would be a mistake.
    "-Wno-subobject-linkage",
    # A multiply and an add are fused only where a kernel says so.
    "-ffp-contract=off",
]

# Reel is optimised even in a project that leaves Bazel in its default mode.
COPTS = _FLAGS + select({
    Label("//tools:fastbuild"): ["-O2", "-DNDEBUG"],
    "//conditions:default": [],
})

# Tests gain nothing from the optimiser, and build three times as fast without it.
TEST_COPTS = _FLAGS + ["-O0", "-U_FORTIFY_SOURCE"]

# The same objects make programs and libreel.so.
SHARED_COPTS = ["-fPIC", "-fno-semantic-interposition"]

# The sets of flags that the code is built with, each of which has a precompiled header. Code whose
# work is done elsewhere is built for size, which is also quicker.
FLAVORS = {
    "fast": COPTS + SHARED_COPTS,
    "small": COPTS + SHARED_COPTS + ["-Os"],
    "test": TEST_COPTS,
}

_LEAST_VULKAN_LACKS = [
    "narrow_stores",
    "subgroups",
    "subnormal_f16",
    "long_dispatches",
    "long_submissions",
    "near_addresses",
    "large_workgroups",
]

def _if_precompiling(values):
    return select({Label("//tools/precompiled:enabled"): values, "//conditions:default": []})

def _copts(flavor):
    return FLAVORS[flavor] + _if_precompiling(["-Winvalid-pch", "-include", "tools/precompiled/%s.h" % flavor])

def _precompiled(flavor):
    return _if_precompiling([Label("//tools/precompiled:" + flavor)])

def _joined(name, srcs):
    """The sources as one file, so that what their headers define is compiled once and not in each."""
    if len(srcs) < 2:
        return srcs
    native.genrule(
        name = name + "_joined",
        srcs = srcs,
        outs = [name + "_joined.cc"],
        cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat $$file; done >$@""",
        visibility = ["//visibility:private"],
    )
    return [name + "_joined.cc"]

def reel_library(name, copts = [], flavor = "fast", implementation_deps = [], **kwargs):
    """A library whose headers are included as "reel/<package>/<file>".

    Other projects' libraries go in `implementation_deps`, which keeps their headers from its users.
    """
    native.cc_library(
        name = name,
        copts = _copts(flavor) + copts,
        implementation_deps = implementation_deps + _precompiled(flavor),
        include_prefix = ("reel/" + native.package_name()).rstrip("/"),
        linkstatic = True,
        # Ops and backends register themselves as the program starts, whether or not it names them.
        alwayslink = True,
        **kwargs
    )

def reel_folder(name, apart = [], leave_out = [], optional = False, visibility = [Label("//:__subpackages__")], **kwargs):
    """The library of all the C++ files in a folder.

    Its sources are compiled as one, so two of them cannot give one name to two private things.

    Args:
      name: the folder's name.
      apart: sources to compile alone, such as those that Highway includes once for each
        instruction set.
      leave_out: sources that belong to another target.
      optional: whether --config=slim keeps only its headers.
      visibility: who may depend on it.
      **kwargs: passed to reel_library.
    """
    srcs = apart + _joined(name, native.glob(["*.cc"], exclude = apart + leave_out, allow_empty = True))
    reel_library(
        name = name,
        srcs = select({Label("//tools:slim"): [], "//conditions:default": srcs}) if optional else srcs,
        hdrs = native.glob(["*.h"], allow_empty = True),
        visibility = visibility,
        **kwargs
    )

def reel_program_library(name, flavor = "fast", **kwargs):
    """Code that only programs share, whose headers are included by their paths."""
    native.cc_library(
        name = name,
        copts = _copts(flavor),
        implementation_deps = _precompiled(flavor),
        linkstatic = True,
        **kwargs
    )

def reel_binary(name, deps, flavor = "fast", **kwargs):
    """A program."""
    native.cc_binary(name = name, copts = _copts(flavor), deps = deps + _precompiled(flavor), **kwargs)

def reel_test_library(name, srcs = [], **kwargs):
    """Helpers for tests, made of `<name>.h`, `<name>.cc` and any further `srcs`."""
    reel_program_library(
        name = name,
        flavor = "test",
        testonly = True,
        srcs = [name + ".cc"] + srcs,
        hdrs = [name + ".h"],
        **kwargs
    )

def reel_test(name, deps = [], data = [], every_isa = False, on_vulkan = False, on_least_vulkan = False, thorough = [], **kwargs):
    """A GoogleTest program made of `<name>.cc`.

    Args:
      name: the target, and the stem of its source file.
      deps: what it needs beside the library and the test helpers.
      data: the files that it reads.
      every_isa: whether to run it again at each instruction set below the best.
      on_vulkan: whether to run it again with Vulkan as the default device.
      on_least_vulkan: each of those has one more rerun, on a device that seems to have as little as
        Vulkan allows and to divide by a reciprocal. Without this, only .ci/full runs that.
      thorough: patterns of the tests that check what lies above the kernels, and are slow on the
        software driver. Only .ci/full reruns those on Vulkan.
      **kwargs: passed to cc_test.
    """
    native.cc_test(
        name = name,
        srcs = [name + ".cc"],
        copts = _copts("test"),
        data = data,
        deps = deps + ["//tests:support"] + _precompiled("test"),
        **kwargs
    )
    for isa in ["baseline", "avx2"] if every_isa else []:
        native.sh_test(
            name = "%s_%s" % (name, isa),
            srcs = [name],
            data = data,
            env = {"REEL_ISA": isa},
            tags = ["lower_isa", isa + "_rerun"],
        )
    slow = ":".join(thorough)
    vulkan_runs = {"_vulkan": {"GTEST_FILTER": "-" + slow}} if on_vulkan else {}
    if on_vulkan:
        vulkan_runs["_least_vulkan"] = {
            "GTEST_FILTER": "-" + slow,
            "REEL_TEST_DIVISION": "loose",
            "REEL_VULKAN_WITHOUT": ",".join(_LEAST_VULKAN_LACKS),
        }
    if thorough:
        vulkan_runs["_thorough_vulkan"] = {"GTEST_FILTER": slow}
    for suffix, env in vulkan_runs.items():
        is_quick = suffix == "_vulkan" or (suffix == "_least_vulkan" and on_least_vulkan)
        native.sh_test(
            name = name + suffix,
            timeout = "eternal" if kwargs.get("size") == "large" else "long",
            srcs = [name],
            data = data,
            shard_count = 2 if kwargs.get("size") == "large" else 1,
            env = env | {"REEL_TEST_DEVICE": "vulkan"},
            tags = ["vulkan", "vulkan_rerun"] + ([] if is_quick else ["thorough"]),
        )
