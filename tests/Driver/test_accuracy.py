"""The profiler's accuracy check, and the compiler's use of it. Expected values are ONNX Runtime's."""

import json
import re

import numpy as np
import onnx
import pytest
import yaml

from bundles import compile_bundle, make_normal_array, save_model
from onnx_builder import ModelBuilder
from support import CASES, ROOT, run_model, run_onnxruntime, run_tool, sqnr_db

MLP = "g (float[32, 8] x) => (float[32, 2] y) { h = MatMul(x, a)  r = Relu(h)  y = MatMul(r, b) }"


def profile_model(model, samples, *flags, status=0):
    """Returns the flag that loads the profile, or the error."""
    np.save(model.with_name("samples.npy"), samples)
    files = [f"-input-dataset={model.with_name('samples.npy')}", f"-dump-profile={model.with_name('p.yaml')}"]
    result = run_tool("model-profiler", "-m", model, *files, *flags, status=status)
    return result.stderr if status else f"-load-profile={model.with_name('p.yaml')}"


def read_profile(model):
    return yaml.safe_load(model.with_name("p.yaml").read_text())


def save_built_model(builder, directory):
    onnx.save(builder.model(), directory / "m.onnx")
    return directory / "m.onnx"


def compute_centered_sqnr(actual, expected):
    return sqnr_db(actual - expected.mean(0), expected - expected.mean(0))


def compile_expecting_error(model, *flags):
    return run_tool("model-compiler", "-m", model, f"-emit-bundle={model.parent}", *flags, status=1).stderr


@pytest.fixture
def mlp(tmp_path):
    return save_model(tmp_path / "m.onnx", MLP, a=make_normal_array(8, 16), b=make_normal_array(16, 2, seed=1))


@pytest.fixture
def correlated_inputs(tmp_path):
    """A model whose first layer needs float, and its samples."""
    case = CASES / "correlated-inputs-cancel"
    (tmp_path / "m.onnx").write_bytes((case / "model.onnx").read_bytes())
    return tmp_path / "m.onnx", np.stack([np.load(file) for file in sorted(case.glob("calibration/0/*"))])


def test_summary_gives_the_measured_sqnr(mlp, tmp_path):
    x = make_normal_array(32, 8)
    load = profile_model(mlp, x)
    match = re.search(r"accuracy +'y': (\S+) dB \(measured on \d+ samples\)", compile_bundle(mlp, tmp_path, load))
    [actual], [expected] = run_model(mlp, [x], load), run_onnxruntime(mlp, [x])
    assert float(match[1]) == pytest.approx(compute_centered_sqnr(actual, expected), abs=0.5)


@pytest.mark.parametrize("flag", ["-quantization-schema=symmetric_with_power2_scale", "-quantization-precision=Int16"])
def test_other_options_give_an_estimate(mlp, flag, tmp_path):
    samples = make_normal_array(16, 32, 8)
    load = profile_model(mlp, samples)
    match = re.search(r"accuracy +'y': (\S+) dB \(an estimate", compile_bundle(mlp, tmp_path, load, flag))
    [actual], [expected] = run_model(mlp, samples[:1], load, flag), run_onnxruntime(mlp, samples[:1])
    assert float(match[1]) == pytest.approx(compute_centered_sqnr(actual, expected), abs=4)


def test_unmeasured_accuracy_is_stated(mlp, tmp_path):
    assert "not measured: dynamic" in compile_bundle(mlp, tmp_path, "-quantization-mode=dynamic")
    load = profile_model(mlp, make_normal_array(4, 32, 8), "-min-sqnr=0")
    assert "not measured: the profile holds no measurement" in compile_bundle(mlp, tmp_path, load)


@pytest.mark.parametrize("tool", ["model-profiler", "model-compiler"])
def test_a_higher_floor_promotes_layers(mlp, tool):
    samples = make_normal_array(16, 32, 8)
    load = profile_model(mlp, samples, *["-min-sqnr=60"] * (tool == "model-profiler"))
    [actual] = run_model(mlp, samples[:1], load, *["-min-sqnr=60"] * (tool == "model-compiler"))
    assert sqnr_db(actual, run_onnxruntime(mlp, samples[:1])[0]) >= 60


def test_promotions_are_editable_and_an_unreachable_floor_is_an_error(correlated_inputs, tmp_path):
    model, samples = correlated_inputs
    load = profile_model(model, samples)
    [(layer, choice)] = read_profile(model)["choices"].items()
    assert read_profile(model)["layers"][layer] == choice["precision"] == "float"
    assert re.search(rf"float +MatMul '{layer}': output .* accuracy floor", compile_bundle(model, tmp_path, load))
    assert "drop -quantization-precision" in compile_expecting_error(model, load, "-quantization-precision=Int8")
    assert layer in compile_expecting_error(model, load, "-assert-all-nodes-quantized")

    path = model.with_name("p.yaml")
    path.write_text(path.read_text().replace(f'"{layer}": float', f'"{layer}": int8'))
    assert re.search(f"layer '{layer}' in int8 .* set that layer to auto", compile_expecting_error(model, load))
    assert "100.0%" in compile_bundle(model, tmp_path, load, "-min-sqnr=0")


@pytest.mark.parametrize("hiding_part", ["offset", "large column"])
def test_a_destroyed_small_part_is_not_hidden(hiding_part, tmp_path):
    # Column 0 is the small difference of two inputs.
    weights = np.float32([[1, 300 * (hiding_part == "large column")], [-1, 0]])
    bias = np.float32([1000 * (hiding_part == "offset"), 0])
    graph = "g (float[64, 2] x) => (float[64, 2] y) { y = Gemm(x, w, b) }"
    model = save_model(tmp_path / "m.onnx", graph, w=weights, b=bias)
    samples = 50 * make_normal_array(9, 64, 1) + make_normal_array(9, 64, 2, seed=1)
    load = profile_model(model, samples[1:])
    [actual], [expected] = run_model(model, samples[:1], load), run_onnxruntime(model, samples[:1])
    assert compute_centered_sqnr(actual[:, 0], expected[:, 0]) >= 20


def test_selected_outputs_are_measured_before_the_selection(tmp_path):
    b = ModelBuilder(17)
    scores = b.op("MatMul", b.op("Relu", b.op("MatMul", b.floats(1, 32), b.array((32, 64)))), b.array((64, 200)))
    values, indices = b.output("TopK", scores, np.int64([20]), results=2)
    b.output("Gather", b.array((200, 4)), indices)
    model = save_built_model(b, tmp_path)
    profile_model(model, b.array((50, 1, 32)))
    assert set(read_profile(model)["layers"].values()) == {"auto"}


def test_a_small_head_runs_in_float(tmp_path):
    b = ModelBuilder(17)
    x = b.floats(16, 256)
    for _ in range(4):
        x = b.op("Relu", b.op("MatMul", x, b.array((256, 256)) / 12))
    b.output("MatMul", x, b.array((256, 4)), name="head")
    model = save_built_model(b, tmp_path)
    load = profile_model(model, b.array((8, 16, 256)))
    assert "float      MatMul 'head': it is a small head" in compile_bundle(model, tmp_path, load)
    assert "100.0%" in compile_bundle(model, tmp_path, load, "-convert-placeholders")


def test_a_detector_is_judged_by_the_detections_that_it_keeps(tmp_path):
    graph = """g (float[1, 32, 256] x) => (float[1, 32, 8] logits, float[1, 32, 4] boxes) {
        h = MatMul(x, w)  r = Relu(h)  logits = MatMul(r, c)  p = MatMul(r, b)  boxes = Sigmoid(p) }"""
    weights = {"w": make_normal_array(256, 256) / 16, "c": make_normal_array(256, 8, seed=1) / 2}
    model = save_model(tmp_path / "m.onnx", graph, b=make_normal_array(256, 4, seed=2) / 4, **weights)
    samples = make_normal_array(16, 32, 256, seed=3)
    load = profile_model(model, samples)

    def decode(logits, boxes):
        classes = logits.argmax(1)
        probabilities = (classes != 7) / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
        return zip(
            classes, probabilities, boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2, strict=True
        )

    def is_match(a, b):
        intersection = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[2], b[2]), 0).prod()
        union = (a[3] - a[2]).prod() + (b[3] - b[2]).prod() - intersection
        return a[0] == b[0] and b[1] >= 0.5 and intersection >= 0.75 * union

    matches = []
    for x in samples:
        results = run_model(model, [x[None]], load), run_onnxruntime(model, [x[None]])
        actual, exact = (list(decode(logits[0], boxes[0])) for logits, boxes in results)
        for first, second in (actual, exact), (exact, actual):
            matches += [any(is_match(a, b) for b in second) for a in first if a[1] >= 0.7]
    expected = np.mean(matches)
    agreements = [output["agreement"] for output in read_profile(model)["accuracy"]["outputs"]]
    assert agreements == pytest.approx([expected] * 2, abs=0.005)


def test_zero_input_gives_zero_without_biases(mlp):
    load = profile_model(mlp, np.abs(make_normal_array(8, 32, 8)) + 1)
    assert not run_model(mlp, [np.zeros((32, 8), np.float32)], load)[0].any()


def test_bias_correction_before_a_relu_keeps_zero_and_lowers_the_error(tmp_path):
    graph = """g (float[1, 64, 16, 16] x) => (float[1, 64, 1, 1] y) {
        a = Conv(x, v)  r = Relu(a)  b = Conv(r, w)  s = Relu(b)  y = GlobalAveragePool(s) }"""
    weights = make_normal_array(2, 64, 64, 1, 1)
    model = save_model(tmp_path / "m.onnx", graph, v=weights[0], w=weights[1])
    samples = np.abs(make_normal_array(8, 64, 16, 16)) + 1
    flags = [profile_model(model, samples, "-min-sqnr=0")]
    assert not run_model(model, [0 * samples[:1]], *flags)[0].any()
    expected = run_onnxruntime(model, [samples[:1]])[0]
    corrected, uncorrected = (
        sqnr_db(run_model(model, [samples[:1]], *flags, f"-bias-correction={value}")[0], expected)
        for value in ("true", "false")
    )
    assert corrected > uncorrected + 1


@pytest.mark.parametrize("function", ["Log", "Sqrt", "Reciprocal"])
def test_epsilon_guards_survive(function, tmp_path):
    graph = f"g (float[8, 16] x) => (float[8, 4] y) {{ p = MatMul(x, w)  s = Add(p, e)  y = {function}(s) }}"
    model = save_model(tmp_path / "m.onnx", graph, w=np.abs(make_normal_array(16, 4)), e=np.array(1e-9, np.float32))
    load = profile_model(model, np.abs(make_normal_array(8, 8, 16)) + 1)
    zeros = [np.zeros((8, 16), np.float32)]
    np.testing.assert_allclose(run_model(model, zeros, load), run_onnxruntime(model, zeros), rtol=1e-5)


def test_a_convolution_after_a_constant_state_has_no_static_scale(tmp_path):
    graph = """g (float[1, 4, 2] state, float[1, 4, 6] x) => (float[1, 4, 6] y) {
        c = Concat <axis = 2> (state, x)  y = Conv(c, w) }"""
    model = save_model(tmp_path / "m.onnx", graph, w=make_normal_array(4, 4, 3))
    np.save(tmp_path / "state.npy", np.zeros((8, 4, 2), np.float32))
    np.save(tmp_path / "x.npy", make_normal_array(8, 4, 6))
    datasets = [f"-input-dataset={name},npy,file,{tmp_path}/{name}.npy" for name in ("state", "x")]
    run_tool("model-profiler", "-m", model, *datasets, f"-dump-profile={tmp_path}/p.yaml")
    load = f"-load-profile={tmp_path}/p.yaml"
    inputs = [20 * make_normal_array(1, 4, 2), make_normal_array(1, 4, 6)]
    assert sqnr_db(run_model(model, inputs, load)[0], run_onnxruntime(model, inputs)[0]) > 30
    assert "input 'state' was constant" in compile_expecting_error(model, load, "-convert-placeholders")


@pytest.mark.parametrize(("sample", "message"), [(0, "is zero"), (1, "all 100 samples are identical")])
def test_degenerate_datasets_are_rejected(mlp, sample, message):
    assert message in profile_model(mlp, np.stack([sample * np.abs(make_normal_array(32, 8))] * 100), status=1)
    assert not mlp.with_name("p.yaml").exists()


def read_io_params(header, macro):
    scale, zero_point = (
        re.search(rf"NET_{macro}_{part} \(?([-+.e\d]+)", header)[1] for part in ("SCALE", "ZERO_POINT")
    )
    return float(scale), int(zero_point)


@pytest.mark.parametrize(
    ("input_type", "output_type"), [("int8", "int16"), ("int16", "int8"), ("uint8", "float"), ("float", "uint8")]
)
def test_input_and_output_types(mlp, input_type, output_type, tmp_path):
    samples = make_normal_array(16, 32, 8)
    flags = [profile_model(mlp, samples), f"-input-type=x,{input_type}", f"-output-type=y,{output_type}"]
    compile_bundle(mlp, tmp_path, *flags)
    header, x = (tmp_path / "net.h").read_text(), samples[0]
    if input_type != "float":
        scale, zero_point = read_io_params(header, "INPUT0")
        x = np.clip(np.round(x / scale) + zero_point, np.iinfo(input_type).min, np.iinfo(input_type).max)
        x = x.astype(input_type)
    [y] = run_model(mlp, [x], *flags)
    if output_type != "float":
        assert y.dtype == output_type
        scale, zero_point = read_io_params(header, "OUTPUT0")
        y = (y.astype(np.float32) - zero_point) * scale
    assert sqnr_db(y, run_onnxruntime(mlp, samples[:1])[0]) > 30


def test_type_of_an_unknown_input_is_an_error(mlp):
    load = profile_model(mlp, make_normal_array(4, 32, 8))
    assert "the model's inputs are 'x'" in compile_expecting_error(mlp, load, "-input-type=y,int8")


@pytest.mark.parametrize(("unit_ratio", "remedy"), [(300, "int16"), (1e6, "float")])
def test_integer_input_in_mixed_units(unit_ratio, remedy, tmp_path):
    units = np.float32([unit_ratio, 1, 1, 1, 1, 1, 1, 1])
    graph = "g (float[32, 8] x) => (float[32, 2] y) { n = Div(x, u)  h = MatMul(n, a)  r = Relu(h)  y = MatMul(r, b) }"
    model = save_model(tmp_path / "m.onnx", graph, u=units, a=make_normal_array(8, 16), b=make_normal_array(16, 2))
    flags = [profile_model(model, make_normal_array(16, 32, 8) * units), "-convert-placeholders"]
    assert f"pass -input-type=x,{remedy}" in compile_expecting_error(model, *flags)

    def report_sqnr(*more_flags):
        files = [f"-input-dataset={tmp_path}/samples.npy", f"-report={tmp_path}/r.json"]
        run_tool("model-compiler", "-m", model, *flags, *files, *more_flags)
        return json.loads((tmp_path / "r.json").read_text())["output_sqnr_db"]

    assert report_sqnr("-min-sqnr=0") < 10
    assert report_sqnr(f"-input-type=x,{remedy}") > 25


def test_header_of_a_quantized_model_has_its_scales(tmp_path):
    graph = """g (int8[2, 3] x) => (uint8[6] y) <float s = {0.25}, int8 z = {-3}, float t = {0.5}, uint8 u = {7},
        int64[1] n = {6}> {
        d = DequantizeLinear(x, s, z)  r = Relu(d)  q = QuantizeLinear(r, t, u)  y = Reshape(q, n) }"""
    compile_bundle(save_model(tmp_path / "m.onnx", graph), tmp_path)
    header = (tmp_path / "net.h").read_text()
    assert (read_io_params(header, "INPUT0"), read_io_params(header, "OUTPUT0")) == ((0.25, -3), (0.5, 7))


def test_merged_shards_keep_their_promotions(correlated_inputs, tmp_path):
    model, samples = correlated_inputs
    for index in range(2):
        profile_model(model, samples[1:], f"-shard={index}/2")
        model.with_name("p.yaml").rename(tmp_path / f"{index}.yaml")
    run_tool("model-profiler", "-merge", "0.yaml", "1.yaml", "-dump-profile=p.yaml", cwd=tmp_path)
    [actual] = run_model(model, samples[:1], f"-load-profile={tmp_path}/p.yaml")
    assert sqnr_db(actual, run_onnxruntime(model, samples[:1])[0]) >= 20


def test_a_released_profile_compiles_and_is_not_measured(tmp_path):
    released = ROOT / "tests/Tools/release-0.1"
    [profile] = [file for file in released.glob("*.yaml") if "auto\n" in file.read_text()]
    assert profile.read_text().startswith("ingot-profile: 1")
    summary = compile_bundle(released / "net.onnxtxt", tmp_path, f"-load-profile={profile}")
    assert "100.0%" in summary and "not measured" in summary
