"""Objects link with no library at all, for systems that cannot be run here too."""

import pytest

from devices import START_UP
from support import run

MACH_O = ["ld64.lld-22", "-dylib", "-fatal_warnings"]
# _fltused is a marker in Microsoft's C runtime, which no code reads.
COFF = ["lld-link-22", "/alternatename:_fltused=net_run", "/dll", "/noentry", "/nodefaultlib", "/wx", "/export:net_run"]
ELF = ["ld.lld-22", "-shared", "--no-undefined", "--fatal-warnings", "-z", "text"]

LINKERS = {
    "arm64-apple-macos11": [*MACH_O, "-arch", "arm64", "-platform_version", "macos", "11", "11"],
    "x86_64-apple-macos11": [*MACH_O, "-arch", "x86_64", "-platform_version", "macos", "11", "11"],
    "arm64-apple-ios14": [*MACH_O, "-arch", "arm64", "-platform_version", "ios", "14", "14"],
    "x86_64-windows-msvc": COFF,
    "x86_64-windows-gnu": COFF,
    "aarch64-windows-msvc": COFF,
    "aarch64-linux-android24": ELF,
    "armv7-linux-androideabi24": ELF,
    "x86_64-linux-android24": ELF,
}


@pytest.mark.parametrize("triple", LINKERS)
def test_object_links_without_libraries(float_network, triple, tmp_path):
    float_network.compile(tmp_path, f"-target={triple}")
    assert run("llvm-nm-22", "-uj", tmp_path / "net.o").stdout.split() in (
        [[], ["_fltused"]] if triple == "x86_64-windows-msvc" else [[]]
    )
    output = ["/out:library"] if LINKERS[triple] is COFF else ["-o", "library"]
    run(*LINKERS[triple], "net.o", *output, cwd=tmp_path)


@pytest.mark.parametrize(
    ("cpu", "abi"), [("cortex-m0plus", "soft"), ("cortex-m4", "soft"), ("cortex-m4", "softfp"), ("cortex-m55", "hard")]
)
def test_gcc_places_the_named_section(int8_network, cpu, abi, tmp_path):
    int8_network.compile(tmp_path, f"-mcpu={cpu}", f"-float-abi={abi}", "-weights-section=.weights")
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    gcc = ["arm-none-eabi-gcc", f"-mcpu={cpu}", f"-mfloat-abi={abi}", "-ffreestanding", "-nostdlib", "-O1"]
    run(*gcc, "-Wl,--fatal-warnings", *START_UP, "main.c", "net.o", cwd=tmp_path)
    symbols = run("llvm-objdump-22", "-t", tmp_path / "a.out").stdout.splitlines()
    assert [line.split()[3] for line in symbols if line.endswith(" net_weights")] == [".weights"]
