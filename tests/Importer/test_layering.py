"""The importer's directories are independent, so that a format can be added without editing another."""

import re

import pytest

from support import ROOT

IMPORTER = ROOT / "lib/Importer"
DIRECTORIES = sorted(path for path in IMPORTER.iterdir() if path.is_dir())


@pytest.mark.parametrize("directory", DIRECTORIES, ids=lambda directory: directory.name)
def test_directory_includes_only_itself_and_common(directory):
    sources = [*directory.rglob("*.h"), *directory.rglob("*.cpp")]
    included = {name for source in sources for name in re.findall(r'#include "(?:\.\./)*(\w+)/', source.read_text())}
    assert included & {other.name for other in DIRECTORIES} - {directory.name} <= {"Common"}
    assert "Common" in included
