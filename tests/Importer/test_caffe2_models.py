"""Whole Caffe2 models: the zoo's graphs, trained pairs, and the forms that their files come in."""

import shutil

import numpy as np
import pytest

from caffe2_nets import NetDef, add_op, evaluate, get_arguments, make_init_net, read_net, write_pair
from support import assert_outputs_match, run_model, run_tool

ZOO = [
    "bvlc_alexnet.pbtxt",
    "densenet121.pbtxt",
    "inception_v1.pbtxt",
    "inception_v2.pbtxt",
    "resnet50.pbtxt",
    "squeezenet.pb",
    "vgg19.pbtxt",
    "zfnet512.pbtxt",
]


def make_seeded_weights(op, x, random):
    """The graphs do not fix their widths, so narrow layers keep the test quick."""
    a, channels, width = get_arguments(op), x.shape[1], 12
    if op.type in ("Conv", "FC"):
        shape = (channels // a.get("group", 1), a["kernel"], a["kernel"]) if op.type == "Conv" else (x[0].size,)
        filters = random.normal(0, np.prod(shape) ** -0.5, (width, *shape))
        # A weight matrix that is flattened at a later axis has leading axes of 1.
        return [filters.reshape((1,) * (a.get("axis_w", 1) - 1) + filters.shape), random.normal(0, 0.1, width)]
    return [random.uniform(0.7, 1.3, channels) - (k in (1, 2) or op.type == "Add") for k in range(4)]


@pytest.mark.parametrize("file", ZOO)
def test_zoo_graph_with_seeded_weights(file, test_data, tmp_path):
    path = test_data / "models/caffe2/graphs" / file
    net, random = read_net(path), np.random.default_rng(0)
    image = random.normal(size=(1, 3, 224, 224)).astype(np.float32)
    blobs, weights = {net.op[0].input[0]: image}, {}
    for op in net.op:
        for name, array in zip(op.input[1:], make_seeded_weights(op, blobs[op.input[0]], random), strict=False):
            if name not in blobs:
                blobs[name] = weights[name] = array.astype(np.float32)
        evaluate([op], blobs)
    shutil.copy(path, tmp_path / f"predict_net{path.suffix}")
    (tmp_path / "init_net.pb").write_bytes(make_init_net(weights).SerializeToString())

    # The end of a narrow random network hardly depends on the image, so its middle is checked too.
    names = [net.external_output[0], net.op[len(net.op) // 3].output[0]]
    outputs = run_model(tmp_path, [image], *(f"-output-name={name}" for name in names))
    assert_outputs_match(outputs, [blobs[name].astype(np.float32) for name in names], 90)


def test_crayon_between_its_mobile_conversions(test_data):
    directory = test_data / "models/caffe2/crayon"
    blobs = evaluate(read_net(directory / "init_net.pb").op[:-1], {})
    image = blobs["b0"] = np.random.default_rng(0).uniform(-120, 130, (1, 3, 96, 128)).astype(np.float32)
    expected = evaluate(read_net(directory / "predict_net.pb").op[1:-1], blobs)["b0"]
    outputs = run_model(directory, [image], "-model-input=b0,float,[1,3,96,128]", "-output-name=b0")
    assert_outputs_match(outputs, [expected.astype(np.float32)], 90)


def test_trained_int8_backbone(test_data, tmp_path):
    directory = test_data / "models/caffe2/maskrcnn2go-int8"
    blobs = evaluate(read_net(directory / "init_net.pb").op, {})
    rows, columns = np.mgrid[:96, :128]
    image = np.stack([127 + 120 * np.sin(rows / (5 + k)) * np.cos(columns / (9 - k)) for k in range(3)])
    blobs["data"] = image = image[None].astype(np.float32)
    ops = read_net(directory / "predict_net.pb").op[:69]
    evaluate(ops, blobs)

    # A near tie may round the other way, and later layers propagate that difference.
    # So each layer is checked alone, on the input that the compiled model gave it.
    layers = [op for op in ops if op.output[0].endswith("_int8")]
    outputs = run_model(directory, [image], *(f"-output-name={op.output[0]}" for op in layers))
    for op, output in zip(layers, outputs, strict=True):
        blob = evaluate([op], blobs)[op.output[0]]
        assert blob.is_rounded_to(output), op.output[0]
        blob.centered = np.rint(output / blob.scale)

    heads = ["rpn_cls_logits", "rpn_bbox_pred"]
    flags = [f"-output-name={name}" for name in heads]
    evaluate([op for op in ops[2:] if op not in layers], blobs)
    assert_outputs_match(run_model(directory, [image], *flags), [blobs[name].astype(np.float32) for name in heads], 120)

    flags += ["-model-input=data,float,[1,3,96,128]", f"-emit-bundle={tmp_path}"]
    summary = run_tool("model-compiler", "-m", directory, *flags)
    assert "100.0%" in summary.stdout + summary.stderr


def test_one_error_lists_every_unsupported_operator(test_data, tmp_path):
    directory = test_data / "models/caffe2/maskrcnn2go-int8"
    flags = ["-model-input=data,float,[1,3,96,128]", f"-emit-bundle={tmp_path}"]
    message = run_tool("model-compiler", "-m", directory, *flags, status=1).stderr
    for text in ["BBoxTransform", "BoxWithNMSLimit", "GenerateProposals", "RoIAlign, 2 nodes", "-output-name"]:
        assert text in message


X = np.array([[1, -2]], np.float32)


@pytest.fixture
def small_nets():
    """y = relu(2 * (x + [10, 1])), all in place after the first step."""
    predict = NetDef(external_input=["bias", "x"], external_output=["y"])
    add_op(predict, "StopGradient", ["x"], ["x"])
    add_op(predict, "Add", ["x", "bias"], ["y"], broadcast=1)
    add_op(predict, "Scale", ["y"], ["y"], scale=2.0)
    add_op(predict, "Relu", ["y"], ["y"], use_cudnn=1)
    return predict, make_init_net({"bias": np.array([10, 1], np.float32)})


def test_blob_name_refers_to_last_write(small_nets, tmp_path):
    outputs = run_model(write_pair(tmp_path, *small_nets), [X], "-output-name=y", "-output-name=y#1")
    assert [y.tolist() for y in outputs] == [[[22, 0]], [[11, -1]]]


@pytest.mark.parametrize("dummy", [{"kind": "ConstantFill"}, {"kind": "GivenTensorFill", "values": [0.0]}])
def test_input_overrides_dummy_fill(small_nets, dummy, tmp_path):
    add_op(small_nets[1], inputs=[], outputs=["x"], shape=[1], **dummy)
    assert run_model(write_pair(tmp_path, *small_nets), [X])[0].tolist() == [[22, 0]]


def test_two_files_in_either_order_and_as_text(small_nets, tmp_path):
    graph, weights = tmp_path / "graph.PBTXT", tmp_path / "weights.pb"
    graph.write_bytes(
        b"\xef\xbb\xbf" + f"{small_nets[0]}device_option {{ device_type: 0 }}".replace("\n", "\r\n").encode()
    )
    weights.write_bytes(small_nets[1].SerializeToString())
    for first, second in [(graph, weights), (weights, graph)]:
        assert run_model(first, [X], "-m", second)[0].tolist() == [[22, 0]]


def run_expecting_error(directory, *flags):
    np.save(directory / "x.npy", X)
    return run_tool("model-runner", "-m", directory, f"-input={directory}/x.npy", *flags, status=1).stderr


def test_errors_name_their_cause(small_nets, tmp_path):
    predict, init = small_nets
    assert "'x'" in run_expecting_error(write_pair(tmp_path, predict, init), "-model-input=image")

    (tmp_path / "init_net.pb").write_bytes(init.SerializeToString()[:-3])
    assert "init_net.pb: this is not a Caffe2 net, or it is truncated" in run_expecting_error(tmp_path)

    init.op[0].arg[0].ints[0] = 3
    assert "2 values for the shape [3]" in run_expecting_error(write_pair(tmp_path, predict, init))

    add_op(predict, "FC", ["y", "w", "b"], ["y"])
    assert "no weights 'w' for FC" in run_expecting_error(write_pair(tmp_path, predict, init))


def test_broadcast_past_the_last_axis(tmp_path):
    net = NetDef()
    add_op(net, "Mul", ["x", "x"], ["y"], broadcast=1, axis=2**63 - 1)
    assert "does not fit at axis" in run_expecting_error(write_pair(tmp_path, net, NetDef()))


def test_unsupported_input_is_not_ignored(tmp_path):
    net = NetDef()
    add_op(net, "ConstantFill", ["x", "x"], ["y"])
    assert "its input 1 is not supported" in run_expecting_error(write_pair(tmp_path, net, NetDef()))
