"""Reads the directories of tests/cases."""

import json

from support import CASES, create_onnxruntime_session, run_tool

CASE_DIRS = sorted(file.parent for file in CASES.glob("*/case.json"))


def read_case_settings(case):
    return json.loads((case / "case.json").read_text())


def prepare_case_flags(case, directory):
    """The flags that compile a case. An int8 one is first profiled into `directory`/profile.yaml."""
    settings, model = read_case_settings(case), case / "model.onnx"
    flags = [f"-onnx-define-symbol={name},{value}" for name, value in settings["symbols"].items()]
    if settings["mode"] == "float":
        return flags
    names = [info.name for info in create_onnxruntime_session(model).get_inputs()]
    datasets = [f"-input-dataset={name},npy,dir,{case}/calibration/{k}" for k, name in enumerate(names)]
    run_tool("model-profiler", "-m", model, *datasets, f"-dump-profile={directory}/profile.yaml")
    return [*flags, f"-load-profile={directory}/profile.yaml"]
