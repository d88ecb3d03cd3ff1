"""A model's names stay text in every file that the tools write."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
import yaml

from bundles import STRICT, make_normal_array, save_model
from onnx_builder import ModelBuilder
from support import run, run_tool

NAMES = [
    "x */ injected /* ??/",
    'a\n#error "no"\\',
    "größe 层 \u202e 😀",
    '"]; injected -> b [label="\\',
    "</code><script>&amp; {0} %s",
    "- &a *b: !c # 'd\r\n\t---",
    "\x01\x7f\x85\u2028\ufeff\uffff",
    "null",
]


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """Each name is that of a layer and of its result, which is an output. The input has all of them."""
    directory, b = tmp_path_factory.mktemp("names"), ModelBuilder(17)
    x = "".join(NAMES).replace(",", "")
    b.inputs[x] = make_normal_array(4, 8)
    for name in NAMES:
        b.op("MatMul", x, b.array((8, 8)), name=name)
        x = b.nodes[-1].output[0] = name
    b.outputs = NAMES
    model = directory / "2 nets.onnx"
    onnx.save(b.model(), model)
    np.save(directory / "x.npy", make_normal_array(3, 4, 8))
    run_tool("model-profiler", "-m", model, f"-input-dataset={directory}/x.npy", f"-dump-profile={directory}/p.yaml")
    return model


def run_compiler(directory, net, *flags):
    return run_tool("model-compiler", "-m", net, f"-load-profile={net.parent}/p.yaml", *flags, cwd=directory).stdout


@pytest.mark.parametrize("flag", ["-convert-placeholders", "-bundle-api=static", "-bundle-api=dynamic"])
def test_header_compiles(flag, net, tmp_path):
    run_compiler(tmp_path, net, "-emit-bundle=.", flag)
    assert "größe" in (tmp_path / "A2_nets.h").read_text()
    run("cc", "-std=c99", *STRICT, "-fsyntax-only", tmp_path / "A2_nets.h")


def test_profile_keeps_the_names(net, tmp_path):
    profile = yaml.safe_load((net.parent / "p.yaml").read_bytes())
    assert set(profile["layers"]) == set(NAMES) < set(profile["tensors"])
    assert re.search(r"int8 +100.0%", run_compiler(tmp_path, net, "-emit-bundle=."))


def test_dot_file_quotes_the_names(net, tmp_path):
    run_compiler(tmp_path, net, "-dump-graph-DAG=g.dot")
    text = (tmp_path / "g.dot").read_text()
    assert "größe" in text and "&amp;amp;" in text
    lines = re.sub(r'"([^"\\\n]|\\.)*"', "TEXT", text).split("\n")
    for line in lines[3:-2]:
        assert re.fullmatch(r"  n\d+( -> n\d+)? \[label=TEXT(, fillcolor=\w+)?\];", line)


def test_report_escapes_the_names(net, tmp_path):
    run_compiler(tmp_path, net, "-report=r.html", "-report=r.json")
    assert {layer["name"] for layer in json.loads((tmp_path / "r.json").read_bytes())["layers"]} == set(NAMES)
    texts, page = [], HTMLParser()
    page.handle_data = texts.append
    page.feed((tmp_path / "r.html").read_bytes().decode())
    assert set(NAMES) <= set(texts)


def test_description_and_export_keep_the_names(net, tmp_path):
    outputs = json.loads(run_compiler(tmp_path, net, "-describe", "-json"))["outputs"]
    assert [output["name"] for output in outputs] == NAMES
    run_compiler(tmp_path, net, "-export-onnx=q.onnx")
    assert [output.name for output in onnx.load(tmp_path / "q.onnx").graph.output] == NAMES


def compile_model_named(stem, directory, *flags, **options):
    model = save_model(directory / f"{stem}.onnx", "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    return run_tool("model-compiler", "-m", model, f"-emit-bundle={directory}/out", *flags, **options)


def test_non_ascii_model_names_give_distinct_bundles(tmp_path):
    for stem in "模型", "网络", "größe":
        compile_model_named(stem, tmp_path)
    objects = sorted((tmp_path / "out").glob("*.o"))
    assert [path.name for path in objects] == ["gru00f6u00dfe.o", "u6a21u578b.o", "u7f51u7edc.o"]
    run("cc", "-shared", *objects, "-o", tmp_path / "all.so")


@pytest.mark.parametrize(
    ("stem", "flags"),
    [("features", []), ("Time", []), ("svc", []), ("exp", ["-bundle-api=static"]), ("int", ["-bundle-api=dynamic"])],
)
def test_reserved_name_is_avoided_by_default_and_rejected_if_explicit(stem, flags, tmp_path):
    error = compile_model_named(stem, tmp_path, *flags, f"-network-name={stem}", status=1).stderr
    assert f"-network-name={stem}_model" in error
    assert not (tmp_path / "out").exists()

    compile_model_named(stem, tmp_path, *flags)
    (tmp_path / "main.c").write_text(f'#include <math.h>\n#include <time.h>\n#include "{stem}_model.h"\n')
    run("cc", *STRICT, "-Iout", "-fsyntax-only", "main.c", cwd=tmp_path)


def test_libc_function_name_is_kept_where_it_is_only_a_prefix(tmp_path):
    compile_model_named("exp", tmp_path)
    assert "exp_run" in run("nm", tmp_path / "out/exp.o").stdout


@pytest.mark.parametrize("entry", ["select", "main", "net_config"])
def test_reserved_entry_name_is_rejected(entry, tmp_path):
    result = compile_model_named("net", tmp_path, "-bundle-api=dynamic", f"-main-entry-name={entry}", status=1)
    assert f"-main-entry-name: '{entry}' is already" in result.stderr
