"""Finding one plugin by name, without importing any other."""

import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import Any

from hydrotrial.errors import BrokenPlugin, InputError, cause, listing, unknown

CONTRACT = 1
"""Version of the plugin interfaces. It rises when a plugin written for the last one would break."""


@cache
def installed() -> dict[str, list[EntryPoint]]:
    """The entry points of every `hydrotrial.*` group."""
    points = entry_points()
    groups = sorted(group for group in points.groups if group.startswith("hydrotrial."))
    return {group: sorted(points.select(group=group), key=lambda p: p.name) for group in groups}


def kind_of(group: str) -> str:
    """`hydrotrial.models` holds the kind `model`."""
    plural = group.removeprefix("hydrotrial.")
    return f"{plural[:-2]}is" if plural.endswith("yses") else plural.removesuffix("s")


def spelled(name: str) -> str:
    return name.casefold().replace("_", "-")


def find(group: str, name: str) -> Any:
    """Import the plugin registered as `name`."""
    points = installed().get(group, [])
    kind = kind_of(group)
    matches = [point for point in points if spelled(point.name) == spelled(name)]
    if not matches:
        raise InputError(unknown(kind, name, [point.name for point in points]))
    if len(matches) > 1:
        packages = listing(point.dist.name for point in matches if point.dist)
        raise InputError(f"{kind} {name!r} is installed twice, by {packages}; uninstall one")
    try:
        plugin = matches[0].load()
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"{kind} {name!r} cannot be loaded: {cause(error)}") from error
    if (contract := getattr(plugin, "contract", CONTRACT)) != CONTRACT:
        raise InputError(
            f"{kind} {name!r} is written for plugin contract {contract}, "
            f"but this hydrotrial has contract {CONTRACT}; upgrade the older of the two"
        )
    if lacking := lacks(getattr(plugin, "requires", ())):
        raise InputError(f"{kind} {name!r} {lacking}")
    return plugin


def lacks(libraries: Iterable[str]) -> str:
    """What to say if any of these is not installed."""
    absent = [name for name in libraries if find_spec(name) is None]
    return f"needs {listing(absent)}; to install: pip install {' '.join(absent)}" if absent else ""


def name_of(group: str, plugin: type) -> str:
    """The name that a class is registered under, or else its own in lower case."""
    for point in installed().get(group, []):
        if getattr(sys.modules.get(point.module), point.attr or "", None) is plugin:
            return point.name
    return plugin.__name__.lower()
