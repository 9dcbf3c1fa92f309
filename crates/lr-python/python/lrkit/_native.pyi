from collections.abc import Mapping
from os import PathLike
from typing import Any

from numpy.typing import NDArray

__version__: str

def fit(
    data: Mapping[str, Any], options: Mapping[str, Any], grid: list[float] | int
) -> dict[str, Any]: ...
def predict(
    x: tuple[Any, ...], numbers: tuple[Any, ...], offsets: NDArray[Any] | None, output: str
) -> NDArray[Any]: ...
def command(arguments: list[str]) -> int: ...

class TableModel:
    def __init__(self, name: str, contents: bytes) -> None: ...
    @staticmethod
    def fit(
        frame: list[Any], recipe: str, options: Mapping[str, Any], c: float, threshold: float
    ) -> TableModel: ...
    def predict(
        self, frame: list[Any]
    ) -> tuple[NDArray[Any], NDArray[Any], list[tuple[str, int]]]: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    def describe(self) -> dict[str, Any]: ...
