"""The flags that every folder of the CPU backend is built with."""

CPU_COPTS = [
    "-funswitch-loops",
    # Highway builds SSE2, AVX2 and AVX-512, and no other.
    "-DHWY_DISABLED_TARGETS='(~(HWY_SSE2|HWY_AVX2|HWY_AVX3|HWY_EMU128|HWY_SCALAR))'",
]
