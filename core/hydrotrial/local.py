"""Plugins in plain files, named as in `./my_model.py:MyModel`."""

import hashlib
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from hydrotrial.errors import InputError, cause, unknown

ORIGIN = "__hydrotrial_file__"


def is_local(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def load(name: str, folder: Path) -> Any:
    file, colon, attribute = name.rpartition(".py:")
    if not colon:
        raise InputError(f"add the name of the class, as in {name}:MyModel")
    path = (folder / Path(f"{file}.py").expanduser()).resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    # An edited file is another module, so nothing that was kept of the old one applies.
    key = f"local_{hashlib.sha256(source).hexdigest()[:16]}"
    module = sys.modules.get(key) or _execute(key, path, source)
    vars(module)[ORIGIN] = module.__file__ = str(path)
    if attribute not in vars(module):
        own = [n for n, value in vars(module).items() if getattr(value, "__module__", "") == key]
        raise InputError(f"{path}: {unknown('class', attribute, own)}")
    return vars(module)[attribute]


def _execute(key: str, path: Path, source: bytes) -> ModuleType:
    """Workers get it, and the modules beside it that it imports, by value."""
    before = set(sys.modules)
    module = ModuleType(key)
    module.__file__ = str(path)
    sys.modules[key] = module
    sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[key]
        raise InputError(f"{path} cannot be loaded: {cause(error)}") from error
    finally:
        sys.path.remove(str(path.parent))
    for name in sys.modules.keys() - before:
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if name == key or file in (path.parent / f"{name}.py", path.parent / name / "__init__.py"):
            cloudpickle.register_pickle_by_value(sys.modules[name])
    return module


def name_of(plugin: type) -> str | None:
    file = getattr(sys.modules.get(plugin.__module__), ORIGIN, None)
    return file and f"{file}:{plugin.__name__}"
