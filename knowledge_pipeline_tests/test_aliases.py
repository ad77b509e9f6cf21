from importlib import import_module

import pytest

from knowledge_pipeline.aliases import MODULES, NAMES, ROOT


def _named(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"{ROOT}.{module}"), name)


def test_a_released_path_gives_the_module_that_moved():
    for old, new in MODULES.items():
        assert import_module(f"{ROOT}.{old}") is import_module(f"{ROOT}.{new}")


def test_a_released_name_gives_the_object_that_moved():
    for old, new in NAMES.items():
        assert _named(old) is _named(new)


def test_a_name_that_never_was_is_still_an_import_error():
    with pytest.raises(ImportError):
        from knowledge_pipeline.warehouse.model import Tabel  # noqa: F401
