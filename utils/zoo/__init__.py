"""The networks and sample data that the demo and the benchmark use."""

import os

# Keeps the other runtimes from reporting usage to their makers.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")
