"""The MLPerf Tiny networks against CMSIS-NN; docs/firmware.md has the source of its figures."""

from statistics import geometric_mean

import pytest

from devices import DEVICES
from devices.tiny import CMSIS_NN_FLASH, CMSIS_NN_INSTRUCTIONS, CMSIS_NN_RAM, NETWORKS, make_tiny_network
from support import assert_outputs_match, run_model

RAM_LIMITS = {"resnet8": 24_000, "vww": 40_000}


@pytest.fixture(scope="module")
def networks(test_data, tmp_path_factory):
    return {name: make_tiny_network(name, tmp_path_factory.mktemp(name)) for name in NETWORKS}


@pytest.mark.parametrize("cpu", CMSIS_NN_INSTRUCTIONS)
def test_against_cmsis_nn(networks, cpu):
    ratios = []
    for name, network in networks.items():
        result = network.run_on(cpu)
        ratios.append(CMSIS_NN_INSTRUCTIONS[cpu][name] / result.instructions)
        assert result.macros["FLASH_SIZE"] <= 1.1 * CMSIS_NN_FLASH[cpu][name]
        # CMSIS-NN's figure for anomaly is less than an input and an output that do not overlap.
        assert network.compute_ram_bytes(result, in_place=name == "anomaly") <= CMSIS_NN_RAM[name]
        if limit := RAM_LIMITS.get(name):
            limited = network.run_on(cpu, f"-max-ram={limit}")
            assert network.compute_ram_bytes(limited) <= limit
            assert limited.instructions <= 1.3 * result.instructions
    assert min(ratios) >= 1.25
    assert geometric_mean(ratios) >= 2


@pytest.mark.parametrize("device", [name for name in DEVICES if name not in CMSIS_NN_INSTRUCTIONS])
def test_other_devices_are_bit_exact_with_the_interpreter(networks, device):
    for network in networks.values():
        network.run_on(device)


@pytest.mark.parametrize("name", NETWORKS)
def test_host_is_bit_exact_with_the_interpreter(networks, name):
    network = networks[name]
    assert_outputs_match(run_model(network.model, [network.input], *network.flags), [network.output])
