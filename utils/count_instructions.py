#!/usr/bin/env python3
"""Counts the instructions, flash and RAM of the MLPerf Tiny networks in int8, under QEMU."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from devices import DEVICES
from devices.tiny import CMSIS_NN_INSTRUCTIONS, NETWORKS, make_tiny_network


def main() -> None:
    counting = [name for name, device in DEVICES.items() if device.instructions_per_tick]
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to model-compiler.")
    parser.add_argument("--cpu", action="append", choices=counting, help="by default cortex-m4 and cortex-m55")
    parser.add_argument("--network", action="append", choices=NETWORKS, help="by default all")
    parser.add_argument("--keep", type=Path, help="a directory to leave the profiles, bundles and images in")
    args, flags = parser.parse_known_args()

    print("| CPU | Network | Instructions | Fewer than CMSIS-NN | Flash | RAM | RAM in place | Stack |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        networks = [make_tiny_network(name, (args.keep or Path(scratch)) / name) for name in args.network or NETWORKS]
        for cpu in args.cpu or CMSIS_NN_INSTRUCTIONS:
            ratios = []
            for network in networks:
                result = network.run_on(cpu, *flags)
                ratio = ""
                if cpu in CMSIS_NN_INSTRUCTIONS:
                    ratios.append(CMSIS_NN_INSTRUCTIONS[cpu][network.name] / result.instructions)
                    ratio = f"{ratios[-1]:.2f}x"
                flash, stack = result.macros["FLASH_SIZE"], result.macros["STACK_SIZE"]
                ram, in_place_ram = network.compute_ram_bytes(result), network.compute_ram_bytes(result, in_place=True)
                sizes = f"{flash:,} | {ram:,} | {in_place_ram:,} | {stack:,}"
                print(f"| {cpu} | {network.name} | {result.instructions:,} | {ratio} | {sizes} |", flush=True)
            if len(ratios) > 1:
                print(f"| {cpu} | geometric mean | | {geometric_mean(ratios):.2f}x | | | | |")


if __name__ == "__main__":
    main()
