"""Makes small models, and links their bundles into C programs."""

import subprocess

import numpy as np
import onnx.parser

from support import ROOT, run, run_tool

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def save_model(path, graph, **weights):
    """`graph` is in ONNX's text syntax, and may use the arrays in `weights` by name."""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, path)
    return path


def make_normal_array(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def compile_bundle(model, directory, *flags, name="net"):
    """Returns the summary."""
    return run_tool("model-compiler", "-m", model, f"-emit-bundle={directory}", f"-network-name={name}", *flags).stdout


def run_program(directory, source, *flags, compiler=("cc", "-std=c11"), stdin=b""):
    """Links `source` with every object in `directory`, runs it there and returns its stdout."""
    (directory / "main.c").write_text(source)
    objects = sorted(directory.glob("*.o"))
    run(*compiler, *STRICT, f"-I{ROOT}/runtime", "main.c", *objects, "-o", "main", *flags, cwd=directory)
    return subprocess.run([directory / "main"], input=stdin, stdout=subprocess.PIPE, check=True, cwd=directory).stdout


def run_guarded(directory, inputs, like):
    """Runs the bundle "net" between guard pages. Its outputs have the types and shapes of the arrays in `like`."""
    arguments = [f"p[{k}]" for k in range(len(inputs) + len(like))]
    if "uint64_t random_seed" in (directory / "net.h").read_text():
        arguments.insert(len(inputs), "0")
    program = directory / "guarded"
    run(
        "cc",
        ROOT / "tests/Tools/guarded_run.c",
        directory / "net.o",
        f"-I{directory}",
        f"-DARGUMENTS(p)={','.join(arguments)}",
        "-o",
        program,
    )
    files = [directory / f"input{k}.bin" for k in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        array.tofile(file)
    sizes = [array.nbytes for array in like]
    stdout = subprocess.run([program, *files, "--", *map(str, sizes)], stdout=subprocess.PIPE, check=True).stdout
    offsets = np.cumsum([0, *sizes])
    return [np.frombuffer(stdout, a.dtype, a.size, offsets[k]).reshape(a.shape) for k, a in enumerate(like)]
