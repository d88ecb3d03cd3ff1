"""-report, with its figures checked against ONNX Runtime and NumPy."""

import json
import re
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from onnx_builder import ModelBuilder
from support import run_model, run_onnxruntime, run_tool, sqnr_db

NAMES = ["plain", "</code><script>alert('x')</script>", '"><img src=x> &amp; {0} 层']


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    directory, b = tmp_path_factory.mktemp("report"), ModelBuilder(17)
    x = b.floats(200, 24)
    for name in NAMES:
        x = b.op("Relu", b.op("MatMul", x, b.array((24, 24)), name=name))
    b.outputs.append(x)
    onnx.save(b.model(), directory / "net.onnx")
    np.save(directory / "x.npy", b.inputs["input0"])
    dataset = f"-input-dataset={directory}/x.npy"
    run_tool("model-profiler", "-m", directory / "net.onnx", dataset, f"-dump-profile={directory}/p.yaml")
    return SimpleNamespace(
        model=directory / "net.onnx", x=b.inputs["input0"], dataset=dataset, profile=f"-load-profile={directory}/p.yaml"
    )


def report(net, directory, *flags, tool="model-compiler"):
    result = run_tool(tool, "-m", net.model, f"-report={directory}/r.html", f"-report={directory}/r.json", *flags)
    return json.loads((directory / "r.json").read_text()), Page(directory / "r.html"), result.stdout


@pytest.fixture(scope="module")
def measured(net, tmp_path_factory):
    directory = tmp_path_factory.mktemp("measured")
    return report(net, directory, net.profile, net.dataset, "-metric=cosine", f"-emit-bundle={directory}")


def test_errors_are_those_of_the_real_code(net, measured):
    data, [expected] = measured[0], run_onnxruntime(net.model, [net.x])
    [actual] = run_model(net.model, [net.x], net.profile)
    assert data["output_sqnr_db"] == pytest.approx(sqnr_db(actual, expected), abs=0.01)
    cosine = np.mean((actual * expected).sum(1) / np.linalg.norm(actual, axis=1) / np.linalg.norm(expected, axis=1))
    assert data["quantized"]["score"] == pytest.approx(cosine, abs=1e-6)

    errors = {layer["name"]: layer["sqnr_db"] for layer in data["layers"]}
    assert list(errors.values()) == sorted(errors.values()) and set(errors) == set(NAMES)
    [alone] = run_model(net.model, [net.x], net.profile, "-keep-original-precision-for-nodes=*<*")
    assert errors["plain"] == pytest.approx(sqnr_db(alone, expected), abs=0.5)


def test_histogram_and_range(net, measured):
    tensor = measured[0]["tensors"][0]
    assert tensor["name"] == "input0" and tensor["observed_range"] == pytest.approx([net.x.min(), net.x.max()])
    counts, _ = np.histogram(net.x, 64, tensor["histogram"]["range"])
    np.testing.assert_allclose(np.cumsum(tensor["histogram"]["counts"]), np.cumsum(counts), atol=net.x.size / 200)
    params = tensor["quantization"]
    assert params["range"] == pytest.approx([(q - params["zero_point"]) * params["scale"] for q in (0, 255)])
    rounded = np.clip(np.round(net.x / params["scale"]) * params["scale"], *params["range"])
    assert params["estimated_sqnr_db"] == pytest.approx(sqnr_db(rounded, net.x), abs=1)


def test_sizes_are_the_bundles_and_every_layer_is_timed(measured):
    data, _, summary = measured
    for row, field in [("code", "code_bytes"), ("weights", "weight_bytes"), ("workspace", "workspace_bytes")]:
        assert data["quantized"][field] == int(re.search(rf"{row} +(\d+) bytes", summary)[1])
    assert all(layer["float_seconds"] > 0 and layer["quantized_seconds"] > 0 for layer in data["layers"])


def test_page_stands_alone_and_names_stay_text(measured):
    data, page, _ = measured
    assert set(NAMES) <= set(page.texts)
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert page.tags.count("svg") == len(data["tensors"])


def test_without_samples_errors_are_estimated(net, tmp_path):
    data, _, _ = report(net, tmp_path, net.profile, "-mcpu=cortex-m4")
    assert "cortex-m4" in data["target"] and data["quantized"]["score"] is None
    assert all(layer["sqnr_db"] is None and layer["estimated_input_sqnr_db"] > 25 for layer in data["layers"])


def test_tuner_reports_on_its_result(net, tmp_path):
    flags = ["-quantization-mode=dynamic", net.dataset, f"-dump-tuned-profile={tmp_path}/t.yaml"]
    data, _, _ = report(net, tmp_path, *flags, tool="model-tuner")
    assert data["int8_share"] == 1 and data["tensors"] == [] and data["output_sqnr_db"] > 30


def test_needs_something_to_compare(net, tmp_path):
    result = run_tool("model-compiler", "-m", net.model, f"-report={tmp_path}/r.html", status=1)
    assert "add -load-profile" in result.stderr
