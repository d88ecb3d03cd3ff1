#!/usr/bin/env python3
"""Writes the networks of the demo and the benchmark as ONNX files, and ResNet-50 as Caffe2 too."""

import argparse
from pathlib import Path

from zoo.export import export
from zoo.table import GROUPS, NETWORKS, select


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=[*NETWORKS, *GROUPS], metavar="MODEL", help="%(choices)s")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/models"), help="default: %(default)s")
    args = parser.parse_args()

    args.output.mkdir(parents=True, exist_ok=True)
    for name in select(args.models):
        export(name, args.output)
        print(f"{args.output / name}.onnx", "" if NETWORKS[name].trained else "(random weights)", flush=True)


if __name__ == "__main__":
    main()
