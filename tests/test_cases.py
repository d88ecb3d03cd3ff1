"""Each directory of tests/cases shows one kind of fault, and must reach its SQNR under default flags."""

import pytest

from case_directories import CASE_DIRS, prepare_case_flags, read_case_settings
from support import assert_outputs_match, load_numbered_arrays, run_model


@pytest.mark.parametrize("backend", ["CPU", "Interpreter"])
@pytest.mark.parametrize("case", CASE_DIRS, ids=lambda case: case.name)
def test_case(case, backend, tmp_path):
    flags = prepare_case_flags(case, tmp_path)
    outputs = run_model(case / "model.onnx", load_numbered_arrays(case / "inputs"), f"-backend={backend}", *flags)
    assert_outputs_match(outputs, load_numbered_arrays(case / "expected"), read_case_settings(case)["min_sqnr_db"])
