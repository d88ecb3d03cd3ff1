import copy
import gc
import logging
import os
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from support import FASHION, ROOT, assert_outputs_match, run, run_onnxruntime
from zoo import fashion_mnist


@pytest.fixture(scope="module")
def fashion():
    images, labels = fashion_mnist.load("t10k")
    return images[:200], labels[:200]


@pytest.fixture(scope="module")
def classify(ingot):
    return ingot.Model(FASHION).compile()


@pytest.fixture
def open_text_model(ingot, tmp_path):
    def open_model(graph, **options):
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), tmp_path / "net.onnx")
        return ingot.Model(tmp_path / "net.onnx", **options)

    return open_model


@pytest.mark.parametrize(
    "tool", ["image-classifier", "model-compiler", "model-profiler", "model-runner", "model-tuner"]
)
def test_tools_are_commands(site, tool):
    assert tool in run(site / "bin" / tool, "--help", env=os.environ | {"PYTHONPATH": str(site)}).stdout


def test_float_matches_onnxruntime(classify, fashion):
    image = fashion[0][:1]
    assert_outputs_match([classify(image)], run_onnxruntime(FASHION, [image]))


def test_int8_matches_onnxruntime(ingot, fashion, tmp_path):
    images, _ = fashion
    model = ingot.Model(FASHION)
    bundle = model.compile(profile=model.profile(images[1:], tmp_path / "p.yaml"))
    assert_outputs_match([bundle(images[:1])], run_onnxruntime(FASHION, [images[:1]]), min_sqnr_db=25)


def test_every_form_of_samples_gives_one_profile(ingot, fashion, tmp_path):
    images, labels = (array[:10] for array in fashion)
    np.save(tmp_path / "stack.npy", images)
    forms = [
        tmp_path / "stack.npy",
        images,
        (image[None].astype(np.float64) for image in images),
        [[images[:7], labels[:7]], [images[7:], labels[7:]]],
        [{"image": images, "label": labels}],
    ]
    model = ingot.Model(FASHION)
    assert len({model.profile(samples, tmp_path / "p.yaml").read_text() for samples in forms}) == 1


def test_rows_may_be_lists(open_text_model, tmp_path):
    model = open_text_model("g (float[N, 3] x) => (float[N, 3] y) { y = Tanh(x) }")
    array = np.arange(12.0).reshape(4, 3)
    rows = array.tolist()
    forms = [
        array,
        rows,
        list(map(tuple, rows)),
        list(map(list, array)),
        [rows[:2], rows[2:]],
        [(row, 7) for row in rows],
        [[row, 7] for row in rows],
        [(row, [0.0, 1.0, 0.0]) for row in rows],
        [[array, array + 100]],
    ]
    assert len({model.profile(samples, tmp_path / "p.yaml").read_text() for samples in forms}) == 1


def test_a_list_is_not_truncated_to_fit_a_dynamic_dimension(open_text_model, tmp_path):
    model = open_text_model("g (float[1, T] x) => (float[1, T] y) { y = Tanh(x) }")
    assert "range: [1, 6]" in model.profile([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], tmp_path / "p.yaml").read_text()
    with pytest.raises(ValueError, match="a sample is one number"):
        model.profile([1.0, 2.0, 3.0], tmp_path / "q.yaml")


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        ([], ValueError, "no samples"),
        ([np.zeros((1, 28, 28), np.uint8)], TypeError, "'image' takes float32, not uint8"),
        ([np.zeros((1, 28, 28)), np.zeros((1, 28, 27))], ValueError, r"\(1, 28, 27\)"),
        ([{"pixels": np.zeros((1, 28, 28))}], ValueError, "must hold the inputs 'image'"),
    ],
)
def test_bad_samples_are_rejected(ingot, tmp_path, samples, error, message):
    with pytest.raises(error, match=message):
        ingot.Model(FASHION).profile(samples, tmp_path / "p.yaml")
    assert not (tmp_path / "p.yaml").exists()


def test_tuning_calls_the_metric(ingot, fashion, tmp_path):
    images, labels = fashion
    scores = []

    def accuracy(logits):
        scores.append(np.mean(logits.argmax(1) == labels))
        return scores[-1]

    model = ingot.Model(FASHION)
    profile = model.profile(images, tmp_path / "p.yaml")
    tuned = model.tune(images, profile, tmp_path / "t.yaml", metric=accuracy, max_accuracy_drop=0.01)
    bundle = model.compile(profile=tuned)
    baseline = scores[0]
    assert baseline > 0.85
    assert accuracy(np.concatenate([bundle(image[None]) for image in images])) >= baseline - 0.01

    with pytest.raises(ZeroDivisionError):
        model.tune(images, profile, tmp_path / "u.yaml", metric=lambda logits: 1 / 0, max_accuracy_drop=0.01)


def test_the_metric_may_be_a_name(ingot, fashion, tmp_path, caplog):
    images = fashion[0][:10]
    model = ingot.Model(FASHION)
    profile = model.profile(images, tmp_path / "p.yaml")
    with caplog.at_level(logging.INFO, "ingot"):
        model.tune(images, profile, tmp_path / "t.yaml", metric="cosine", max_accuracy_drop=0.01)
    assert "cosine similarity" in caplog.text
    with pytest.raises(ingot.Error, match="which this command reads"):
        model.tune(images, profile, profile, max_accuracy_drop=0.01)


def test_errors_spell_options_as_keywords(ingot, open_text_model, tmp_path):
    with pytest.raises(ingot.Error, match="absent.onnx"):
        ingot.Model(tmp_path / "absent.onnx")
    model = ingot.Model(FASHION)
    with pytest.raises(ingot.Error, match="^unknown flag 'max_rom'; did you mean 'max_ram'"):
        model.compile(max_rom=1)
    with pytest.raises(ingot.Error, match="^'report' compares .* add profile=.* or quantization_mode=\"dynamic\"$"):
        model.compile(report=tmp_path / "r.html")
    with pytest.raises(ingot.Error, match=r'symbols=\{"T": SIZE}'):
        open_text_model("g (float[1, T] x) => (float[1, T] y) { y = Neg(x) }").compile()


def test_text_from_a_model_is_not_taken_for_a_message(ingot, tmp_path, caplog):
    name = 'x\nerror: {"type": "error"}\nwarning: y'
    tensors = [onnx.helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, ["N"]) for each in [name, "y"]]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", [name], ["y"])], "g", tensors[:1], tensors[1:])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), tmp_path / "net.onnx")
    with caplog.at_level(logging.INFO, "ingot"):
        ingot.Model(tmp_path / "net.onnx").compile()
    assert {record.levelname for record in caplog.records} == {"INFO"}
    assert any(name in message for message in caplog.messages)


def test_inputs_are_checked_and_made_contiguous(classify, fashion):
    image = fashion[0][:1]
    np.testing.assert_array_equal(classify(np.asfortranarray(image, np.float64)), classify(image))
    with pytest.raises(ValueError, match=r"'image' has shape \(1, 1, 28, 28\), not \(28, 28\)"):
        classify(image[0, 0])
    with pytest.raises(TypeError, match="got 2 inputs"):
        classify(image, image)


def test_threads_share_a_bundle(classify, fashion):
    images = fashion[0][:, None]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(classify, images)), list(map(classify, images)))


def test_several_tensors_symbols_and_runtime_errors(ingot, open_text_model):
    graph = "g (float[N] x, int32[2] i) => (float[2] y, int64[1, K] z) { y = Gather(x, i) z = NonZero(x) }"
    bundle = open_text_model(graph, symbols={"N": 4}).compile()
    gathered, nonzero = bundle([0.0, 5.0, 0.0, 7.0], [3, 1])
    assert (gathered.tolist(), nonzero.tolist()) == ([7, 5], [[1, 3]])
    with pytest.raises(ingot.Error, match="index"):
        bundle(np.zeros(4), [4, 0])
    with pytest.raises(ValueError, match="cannot hold"):
        bundle(np.zeros(4), [2**32, 0])


def test_a_recompiled_library_is_reloaded(ingot, open_text_model, tmp_path):
    bundles = []
    for operator in "Neg", "Relu":
        open_text_model(f"g (float[2] x) => (float[2] y) {{ y = {operator}(x) }}").emit(tmp_path, emit_shared=True)
        bundles.append(ingot.Bundle(tmp_path / "net.so"))
    assert [bundle([1.0, -2.0]).tolist() for bundle in bundles] == [[-1, 2], [1, 0]]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_outlive_the_original(duplicate, open_text_model):
    model = duplicate(open_text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }"))
    gc.collect()
    bundle = duplicate(model.compile())
    gc.collect()
    assert bundle([1.0, -2.0]).tolist() == [-1, 2]


#: Exports through a mock of PyTorch, so that the model is in a temporary directory.
FORK_SCRIPT = """
import copy, os, pickle, shutil, sys
from unittest import mock
import numpy as np
import ingot

sys.modules["torch"] = torch = mock.Mock()
torch.onnx.export = lambda module, inputs, path, verbose: shutil.copy(sys.argv[1], path)
module = mock.Mock(modules=list)

def generate_samples():
    for _ in range(2):
        if os.fork() == 0:
            sys.exit()
        os.wait()
        yield np.ones((1, 28, 28), np.float32)

for duplicate in [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]:
    model = duplicate(ingot.Model(module, 0))
    model.profile(generate_samples(), "p.yaml")
"""


def test_only_the_parent_process_deletes_temporary_directories(site, tmp_path):
    (tmp_path / "tmp").mkdir()
    environment = os.environ | {"PYTHONPATH": str(site), "TMPDIR": str(tmp_path / "tmp")}
    run(sys.executable, "-c", FORK_SCRIPT, FASHION, cwd=tmp_path, env=environment)
    assert "samples: 2" in (tmp_path / "p.yaml").read_text()
    assert not os.listdir(tmp_path / "tmp")


def test_pytorch_example(site, tmp_path):
    pytest.importorskip("torch")
    example = ROOT / "examples/python/pytorch_to_bundle.py"
    stdout = run(sys.executable, example, tmp_path, env=os.environ | {"PYTHONPATH": str(site)}).stdout
    assert float(stdout.split("accuracy: ")[1].split("%")[0]) > 95
    assert (tmp_path / "colours.o").exists()


def test_the_manuals_code_runs(site, tmp_path):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run(sys.executable, "-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert all((tmp_path / name).exists() for name in ["out/fashion.o", "out/fashion.h", "tuned.yaml"])


def test_bundle_takes_inputs_by_name_and_a_random_seed(open_text_model):
    bundle = open_text_model("""g (float[64] self, float[64] b) => (float[64] y, float[64] noise) {
        y = Sub (self, b)
        noise = RandomUniformLike (b)
    }""").compile()
    a, b = np.full(64, 3, np.float32), np.ones(64, np.float32)
    y, noise = bundle(a, b)
    np.testing.assert_equal(y, a - b)
    np.testing.assert_equal(bundle(b=b, self=a), (y, noise))
    np.testing.assert_equal(bundle(a, b=b, random_seed=0), (y, noise))
    assert not np.any(bundle(a, b, random_seed=2**63)[1] == noise)
    for positional, named, error, message in [
        ([a], {}, TypeError, r"no value for \['b'\]"),
        ([a, b], {"c": b}, TypeError, "has no input 'c'"),
        ([a, b], {"b": b}, TypeError, "input 'b' was given both by position and by name"),
        ([a], {"b": b[:3]}, ValueError, "input 'b' has shape"),
        ([a, b], {"random_seed": -1}, ValueError, "'random_seed' must be from 0"),
        ([a, b], {"random_seed": 0.5}, TypeError, "'random_seed' must be an integer"),
    ]:
        with pytest.raises(error, match=message):
            bundle(*positional, **named)
