"""Content-keyed results.

A job writes one *piece*: its arrays as a zipped zarr store, and then a JSON record that lists the
key of each result in it. A piece has one writer, never changes, and counts only once its record
exists. One file per piece suits cluster file systems, and the zip's checksums catch damage.
"""

import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from hydrotrial import contract
from hydrotrial.errors import StoreError
from hydrotrial.folder import Folder
from hydrotrial.pieces import pack, unpack


@dataclass(frozen=True)
class Entry:
    """One finished result: where its arrays are, and the small facts that planning needs."""

    key: str
    piece: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class Store:
    folder: Folder

    def index(self, kind: str) -> dict[str, Entry]:
        """Every finished result of one kind, by key."""
        sizes = self.folder.sizes(f"store/{kind}")
        entries: dict[str, Entry] = {}
        for name in sorted(name[:-5] for name in sizes if name.endswith(".json")):
            entries |= self._entries(f"{kind}/{name}", sizes.get(f"{name}.zarr.zip", 0))
        return entries

    def _entries(self, piece: str, size: int) -> dict[str, Entry]:
        record = self.folder.read_json(f"store/{piece}.json")
        if not record or record["size"] != size:
            return {}
        return {key: Entry(key, piece, facts) for key, facts in record["results"].items()}

    def has(self, piece: str) -> bool:
        return self.folder.has(f"store/{piece}.json")

    def write(
        self, piece: str, arrays: xr.Dataset | None, results: Mapping[str, dict[str, Any]]
    ) -> list[Entry]:
        content = b"" if arrays is None else pack(arrays)
        if content:
            self.folder.write_bytes(f"store/{piece}.zarr.zip", content)
        self.folder.write_json(f"store/{piece}.json", {"size": len(content), "results": results})
        return [Entry(key, piece, facts) for key, facts in results.items()]

    def remove(self, piece: str) -> None:
        self.folder.remove(f"store/{piece}.json")
        self.folder.remove(f"store/{piece}.zarr.zip")

    def read(
        self, piece: str, names: Collection[str] | None = None, catchments: list[str] | None = None
    ) -> xr.Dataset:
        """A piece's arrays: all, or those of `names` that it has, for some of its catchments."""
        path = f"store/{piece}.zarr.zip"
        try:
            with self.folder.fs.open(self.folder.path(path)) as file:
                return unpack(file, names, catchments)
        except (zipfile.BadZipFile, FileNotFoundError, KeyError) as error:
            raise DamagedPiece(
                f"{self.folder.location}: {path} is damaged or missing; "
                "run the experiment again to recompute it",
                piece,
            ) from error

    def gather(self, pieces: Mapping[str, str], names: Collection[str] | None = None) -> xr.Dataset:
        """Catchments, each from the piece that holds it, in the order given."""
        joined = contract.join(
            [self.read(own, names, ids) for own, ids in by_piece(pieces).items()]
        )
        in_order = list(joined["catchment"].values) == list(pieces)
        return joined if in_order else joined.sel(catchment=list(pieces))


def by_piece(pieces: Mapping[str, str]) -> dict[str, list[str]]:
    """From the piece of each catchment to the catchments of each piece."""
    grouped: dict[str, list[str]] = {}
    for catchment, piece in pieces.items():
        grouped.setdefault(piece, []).append(catchment)
    return grouped


class DamagedPiece(StoreError):
    def __init__(self, message: str, piece: str = "") -> None:
        super().__init__(message)
        self.piece = piece
