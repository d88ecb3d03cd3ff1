"""Signal, sampling and detection operators against NumPy and ONNX Runtime, beyond the conformance cases."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from one_node import check_node, make_normal, save_node
from support import assert_outputs_match, run_model


def split_complex(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


# One matrix, two factors, a prime, and a factor that is itself a long prime.
@pytest.mark.parametrize("length", [7, 400, 263, 2 * 257])
def test_dft_of_any_length(length, tmp_path):
    x = make_normal(2, length + 1, 3, 2)
    z, operands = x[..., 0] + 1j * x[..., 1], [x, np.int64(length), np.int64(1)]
    check_node(tmp_path, "DFT", operands, [split_complex(np.fft.fft(z, length, 1))], constants=(1, 2))
    real = np.fft.irfft(z, length, 1)[..., None].astype(np.float32)
    check_node(tmp_path, "DFT", operands, [real], constants=(1, 2), inverse=1, onesided=1)


def test_stft_of_speech_frames(tmp_path):
    x, window = make_normal(2, 2000, 1), np.hanning(400).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::160]
    check_node(
        tmp_path, "STFT", [x, np.int64(160), window], [split_complex(np.fft.rfft(frames * window))], constants=(1, 2)
    )


def test_mel_filters_of_speech(tmp_path):
    operands = [np.int64(80), np.int64(512), np.int64(16000), np.float32(20), np.float32(7600)]
    check_node(tmp_path, "MelWeightMatrix", operands, constants=range(5))


def test_det_with_pivoting_and_singular_matrices(tmp_path):
    x = make_normal(4, 6, 6)
    x[1], x[2, :, 2] = np.eye(6)[[1, 0, 2, 3, 5, 4]][::-1], 0
    check_node(tmp_path, "Det", [x], [np.linalg.det(x)])


def test_det_of_a_large_matrix(tmp_path):
    x = np.linalg.qr(make_normal(70, 70))[0] + make_normal(70, 70).T / 50
    check_node(tmp_path, "Det", [x[None]], [np.linalg.det(x[None].astype(np.float64)).astype(np.float32)])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding, corners", [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)])
def test_grid_sample_far_outside(mode, padding, corners, tmp_path):
    operands = [make_normal(2, 3, 5, 7), make_normal(2, 9, 8, 2) * 2]
    check_node(tmp_path, "GridSample", operands, mode=mode, padding_mode=padding, align_corners=corners)


def test_deform_conv_in_groups(tmp_path):
    operands = [
        make_normal(2, 6, 7, 6),
        make_normal(4, 3, 3, 2),
        make_normal(2, 36, 4, 5),
        make_normal(4),
        make_normal(2, 18, 4, 5),
    ]
    geometry = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1], "kernel_shape": [3, 2]}
    model, inputs = save_node(tmp_path, "DeformConv", operands, group=2, offset_group=3, **geometry)
    expected = ReferenceEvaluator(str(model)).run(None, {f"input{k}": x for k, x in enumerate(inputs)})
    assert_outputs_match(run_model(model, inputs), expected)


def test_col2im_with_overlaps_and_gaps(tmp_path):
    operands = [make_normal(2, 12, 12), np.array([9, 8]), np.array([3, 2])]
    check_node(tmp_path, "Col2Im", operands, constants=(1, 2), strides=[2, 3], dilations=[2, 1], pads=[1, 0, 1, 1])


@pytest.mark.parametrize(
    "kernel, pads", [([7, 5], [0] * 4), ([3, 3], [1, 0, 2, 1]), ([2, 8], [0] * 4), ([1, 2], [3] * 4)]
)
def test_col2im_without_strides(kernel, pads, tmp_path):
    image = np.array([9, 8])
    blocks = np.prod(image + pads[:2] + pads[2:] - kernel + 1)
    operands = [make_normal(2, 3 * np.prod(kernel), blocks), image, np.array(kernel)]
    check_node(tmp_path, "Col2Im", operands, constants=(1, 2), pads=pads)


def make_boxes(*shape):
    corners = make_normal(*shape, 4) * 6
    return np.concatenate([corners[..., :2] + 6, corners[..., :2] + 6 + np.abs(corners[..., 2:]) * 2], -1)


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(mode, ratio, tmp_path):
    operands = [make_normal(2, 5, 9, 11), make_boxes(12), np.arange(12) % 2]
    options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.7, "sampling_ratio": ratio}
    check_node(tmp_path, "RoiAlign", operands, mode=mode, **options)


def test_max_roi_pool(tmp_path):
    regions = np.concatenate([np.arange(12, dtype=np.float32)[:, None] % 2, make_boxes(12)], 1)
    check_node(tmp_path, "MaxRoiPool", [make_normal(2, 5, 9, 11), regions], pooled_shape=[2, 4], spatial_scale=0.7)


@pytest.mark.parametrize("max_boxes, score_threshold", [(2**62, None), (4, 0.5), (4, 9), (0, 0)])
def test_non_max_suppression(max_boxes, score_threshold, tmp_path):
    scores = make_normal(2, 3, 70).round(1)
    operands = [
        make_boxes(2, 70),
        scores,
        np.array([max_boxes]),
        np.float32([0.2]),
        None if score_threshold is None else np.float32([score_threshold]),
    ]
    check_node(tmp_path, "NonMaxSuppression", operands, constants=(2,))
