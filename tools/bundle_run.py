#!/usr/bin/env python3
"""The entry point of a bundle, which tools/bundle makes."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
WORKLOADS = ["mlp-1", "moe-1", "moe-64", "wide-256", "cnn-64", "gpt-16", "resnet-32", "mobile-32"]
WORKLOADS += ["lstm-32", "llama-4", "bert-16", "rec-256", "ode-16"]
ROUND_SECONDS = "0.1"
# The tests that compile the most shaders start first, each as this many processes.
SHARDS = {"random_programs_test": 1, "op_table_test": 6, "blocked_kernels_test": 2}
# By when each part ends, as a share of the whole time. What one leaves over goes to the next.
TESTS_END, RATES_END, REEL_END, TORCH_END = 0.45, 0.52, 0.78, 0.98

Result = subprocess.CompletedProcess[str]
Times = dict[tuple[str, bool, str], float]  # By workload, mixed precision and runner.


def environment(**more: str) -> dict[str, str]:
    libraries = [str(ROOT / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    own = {"LD_LIBRARY_PATH": ":".join(libraries), "VK_ADD_LAYER_PATH": str(ROOT / "layers")}
    return os.environ | own | more


def run_until(deadline: float, command: list[str], variables: dict[str, str]) -> Result:
    """Runs a command from the bundle's folder. One that the deadline ends has the status -9."""
    if time.monotonic() >= deadline:
        return subprocess.CompletedProcess(command, -9, "")
    with subprocess.Popen(
        command, cwd=ROOT, env=variables, text=True, stdout=subprocess.PIPE
    ) as process:
        try:
            output = process.communicate(timeout=deadline - time.monotonic())[0]
        except subprocess.TimeoutExpired:
            process.kill()
            output = process.communicate()[0]
    return subprocess.CompletedProcess(command, process.returncode, output)


def step_command(device: str, workload: str, precision: str) -> list[str]:
    flags = ["--device", device, "--precision", precision, "--round", ROUND_SECONDS]
    return ["bin/step", *flags, workload]


def run_tests(device: str, deadline: float, beside: list[list[str]]) -> tuple[bool, str]:
    """Runs the tests side by side, and after them the commands `beside`, with tuning off."""

    def run_test(test: Path, shard: int) -> int:
        with tempfile.TemporaryDirectory() as scratch:
            # Those named for Vulkan choose their devices themselves.
            default = "cpu" if test.name.startswith("vulkan_") else device
            more = {
                "REEL_VULKAN_VALIDATE": "1",
                "REEL_TEST_DEVICE": default,
                "TEST_TMPDIR": scratch,
                "GTEST_SHARD_INDEX": str(shard),
                "GTEST_TOTAL_SHARDS": str(SHARDS.get(test.name, 1)),
            }
            flags = ["--gtest_brief=1", f"--gtest_filter={filters.get(test.name, '*')}"]
            result = run_until(deadline, [str(test), *flags], environment(**more))
        if result.returncode != 0 and time.monotonic() < deadline:
            print(f"{test.name} failed:\n{result.stdout[-3000:]}", flush=True)
        return result.returncode

    filters = dict(line.split() for line in (ROOT / "filters").read_text().splitlines())
    tests = sorted((ROOT / "bin").glob("*_test"), key=lambda test: (test.name not in SHARDS, test))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        running = {
            test.name: [pool.submit(run_test, test, i) for i in range(SHARDS.get(test.name, 1))]
            for test in tests
        }
        for command in beside:
            pool.submit(run_until, deadline, command, environment(REEL_VULKAN_TUNE="off"))
    statuses = {name: {each.result() for each in shards} for name, shards in running.items()}
    failed = [name for name, found in statuses.items() if found - {0, -9}]
    unfinished = [name for name, found in statuses.items() if -9 in found and name not in failed]
    summary = f"tests: {len(tests) - len(failed) - len(unfinished)} of {len(tests)} passed"
    for label, names in (("failed", failed), ("out of time", unfinished)):
        summary += f"; {label}: {' '.join(names)}" if names else ""
    return not failed and not unfinished, summary


def time_reel(device: str, half: str, deadline: float) -> Times:
    times = {}
    for precision in ("f32", half):
        for workload in WORKLOADS:
            result = run_until(deadline, step_command(device, workload, precision), environment())
            if result.returncode == 0:
                times[workload, precision != "f32", "reel"] = json.loads(result.stdout)["step_us"]
    return times


def time_torch(device: str, deadline: float) -> Times:
    probe = f"import torch; torch.zeros(1, device={device!r})"
    if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode != 0:
        print(f"This Python has no PyTorch for {device}.")
        return {}
    command = [sys.executable, "torch_step.py", device, ROUND_SECONDS, *WORKLOADS]
    rows = map(json.loads, run_until(deadline, command, dict(os.environ)).stdout.splitlines())
    return {(row["workload"], row["mixed"], row["peer"]): row["step_us"] for row in rows}


def print_table(times: Times, half: str) -> None:
    print(f"\nMicroseconds a step. Mixed precision is {half} in Reel and bf16 in PyTorch.\n")
    titles = ("Reel", "PyTorch eager", "CUDA graphs", "Lead on eager")
    print("| Workload |", *(f"{title}, {kind} |" for kind in ("f32", "mixed") for title in titles))
    print("|---" * 9 + "|")
    for workload in WORKLOADS:
        cells = [workload]
        for is_mixed in (False, True):
            reel, eager, graphs = (
                times.get((workload, is_mixed, runner)) for runner in ("reel", "eager", "graphs")
            )
            cells += [f"{each:,.0f}" if each else "-" for each in (reel, eager, graphs)]
            cells.append(f"{eager / reel:.2f}x" if reel and eager else "-")
        print("|", " | ".join(cells), "|")


def report(device: str, torch_device: str, minutes: float) -> bool:
    start = time.monotonic()

    def by(share: float) -> float:
        return start + share * minutes * 60

    listing = run_until(by(TESTS_END), ["bin/reel", "devices"], environment()).stdout
    name = device if ":" in device else f"{device}:0"
    line = next((each for each in listing.splitlines() if each.startswith(f"{name} ")), None)
    if line is None:
        sys.exit(f"run: there is no device {device} among these:\n{listing}")
    half = "bf16" if "bf16_matrices" in line.split() else "f16"
    # These fill the shader cache while there are cores to spare. Tuning waits for a quiet device.
    warm_ups = [step_command(device, each, kind) for each in WORKLOADS for kind in ("f32", half)]
    has_passed, summary = run_tests(device, by(TESTS_END), warm_ups)
    rates = ["bin/reel", "devices", "--benchmark", "--device", device]
    print(run_until(by(RATES_END), rates, environment()).stdout, end="", flush=True)
    times = time_reel(device, half, by(REEL_END))
    is_whole = len(times) == 2 * len(WORKLOADS)
    print_table(times | time_torch(torch_device, by(TORCH_END)), half)
    print(f"\n{summary}\nIt took {time.monotonic() - start:.0f} s. A dash failed or had no time.")
    return has_passed and is_whole


def main() -> int:
    if len(sys.argv) > 1 and (ROOT / "bin" / sys.argv[1]).is_file():
        # A death test starts its own program again, by the name that it was given.
        program = str(ROOT / "bin" / sys.argv[1])
        os.execve(program, [program, *sys.argv[2:]], environment())
    parser = argparse.ArgumentParser(
        prog="run",
        description="Runs the tests, the tuner and the workloads, and prints one table.",
        epilog="`run PROGRAM ARG...` runs reel, step or one test.",
    )
    parser.add_argument("only", nargs="?", choices=["tests"], help="run only these, to their end")
    parser.add_argument("--device", default="vulkan", help="vulkan or vulkan:N")
    parser.add_argument("--torch-device", default="cuda", help="where PyTorch runs")
    parser.add_argument("--minutes", type=float, default=7.5, help="how long it may take")
    flags = parser.parse_args()
    if flags.only is None:
        return 0 if report(flags.device, flags.torch_device, flags.minutes) else 1
    has_passed, summary = run_tests(flags.device, time.monotonic() + 24 * 3600, [])
    print(summary)
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
