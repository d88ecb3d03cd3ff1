"""The ai.onnx.ml operators of scikit-learn pipelines, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from onnx_builder import ModelBuilder
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool

ML = {"domain": "ai.onnx.ml"}


def test_preprocessing(tmp_path):
    b = ModelBuilder(21)
    values = b.array([5, 4])
    values[1], values[2] = 0, -np.abs(values[2])
    x, integers = b.input(values), b.input(np.int64(b.integers(-2, 3, (5, 4))))
    for operand in [x, integers, b.input(np.float64(values))]:
        b.output("Scaler", operand, offset=b.array([4]).tolist(), scale=b.array([4]).tolist(), **ML)
        b.output("Scaler", operand, offset=[0.5], scale=[3.0], **ML)
        for norm in ["MAX", "L1", "L2"]:
            b.output("Normalizer", operand, norm=norm, **ML)
    b.output("Binarizer", x, threshold=0.3, **ML)
    with_gaps = b.input(np.where(values > 0.5, np.nan, values))
    b.output("Imputer", with_gaps, imputed_value_floats=[1.0, 2.0, 3.0, 4.0], replaced_value_float=np.nan, **ML)
    b.output("Imputer", x, imputed_value_floats=[7.0], **ML)
    b.output("Imputer", integers, imputed_value_int64s=[9], replaced_value_int64=-1, **ML)
    b.output("FeatureVectorizer", x, x, x, inputdimensions=[4, 2, 6], **ML)
    b.output("ArrayFeatureExtractor", x, np.int64([3, 0]), **ML)
    b.output("ArrayFeatureExtractor", np.int32([7, 8, 9]), b.input(np.int64([[2], [0], [2]])), **ML)
    b.output("OneHotEncoder", integers, cats_int64s=[3, -1, 0], **ML)
    b.output("LabelEncoder", integers, keys_int64s=[0, 2], values_floats=[0.5, 1.5], default_float=-3.0, **ML)
    b.output("LabelEncoder", with_gaps, keys_floats=[0.0, np.nan], values_int64s=[4, 5], **ML)
    b.check(tmp_path)


def test_linear_models(tmp_path):
    b = ModelBuilder(21)
    x, parameters = b.floats(9, 4), {"coefficients": b.array([12]).tolist(), "intercepts": b.array([3]).tolist()}
    for transform in ["NONE", "LOGISTIC", "SOFTMAX"]:
        attributes = {"classlabels_ints": [5, -2, 7], "post_transform": transform}
        b.output("LinearClassifier", x, results=2, **attributes, **parameters, **ML)
    b.output("LinearRegressor", x, targets=3, **parameters, **ML)
    b.output("LinearRegressor", x, coefficients=b.array([4]).tolist(), **ML)
    b.check(tmp_path)


def test_final_zip_map_is_dropped(tmp_path):
    b = ModelBuilder(21)
    b.output("ZipMap", b.op("Softmax", b.floats(2, 3)), classlabels_strings=["a", "b", "c"], **ML)
    model, inputs = b.model(), list(b.inputs.values())
    scores = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(scores))
    onnx.save(model, tmp_path / "model.onnx")
    [rows] = run_onnxruntime(tmp_path / "model.onnx", inputs)
    expected = np.float32([[row[label] for label in "abc"] for row in rows])
    assert_outputs_match(run_model(tmp_path / "model.onnx", inputs), [expected], 100)


def test_unknown_category_fails_without_zeros(tmp_path):
    b = ModelBuilder(21)
    b.output("OneHotEncoder", b.input(np.int64([1, 2])), cats_int64s=[2, 1], zeros=0, **ML)
    b.check(tmp_path)
    with pytest.raises(AssertionError, match="(?s)exited with 1.*index"):
        run_model(tmp_path / "model.onnx", [np.int64([1, 3])])


def test_string_labels_are_rejected(tmp_path):
    b = ModelBuilder(21)
    b.output("LinearClassifier", b.floats(1, 1), coefficients=[1.0, 2.0], classlabels_strings=["a", "b"], **ML)
    onnx.save(b.model(), tmp_path / "model.onnx")
    message = run_tool("model-compiler", "-m", tmp_path / "model.onnx", "-dump-graph", status=1).stderr
    assert "encode the labels as integers" in message
