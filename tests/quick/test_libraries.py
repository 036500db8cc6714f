"""What the names of a shared library's functions say about it."""

from pathlib import Path

import pytest

from versus.models.libraries import is_a_plugin

CODE = b"\x90" * (5 << 20)
NAMES = b"\0malloc\0getPluginRegistry\0"


@pytest.mark.parametrize("parts", [(NAMES, CODE), (CODE, NAMES)], ids=["as linked", "as in a wheel"])
def test_a_large_plugin_is_known_at_whichever_end_its_names_are(parts):
    library = Path("libops.so").absolute()
    library.write_bytes(b"".join(parts))
    assert is_a_plugin(str(library))


@pytest.mark.parametrize("content", [None, b"", b"\0malloc\0"])
def test_a_missing_or_empty_library_or_one_with_other_functions_is_no_plugin(content):
    library = Path("libother.so").absolute()
    if content is not None:
        library.write_bytes(content)
    assert not is_a_plugin(str(library))
