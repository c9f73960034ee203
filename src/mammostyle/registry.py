"""Methods, metrics, encoders and dataset layouts by name: ours, and those of plug-ins.

A plug-in either calls a `register_*` function, or is installed with an entry point, which is
loaded when its name is first asked for.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from mammostyle.errors import UserError


class Registry(Mapping[str, Any]):
    """One kind of plug-in. Looking up an unknown name raises a UserError.

    Args:
        kind: What it holds, for messages.
        group: The entry-point group.
        home: The module that registers ours when it is imported.
    """

    def __init__(self, kind: str, group: str, home: str) -> None:
        self.kind = kind
        self.group = group
        self.home = home
        self._entries: dict[str, Any] = {}

    def register(self, name: str, value: Callable[..., Any]) -> None:
        """A plug-in may be registered again, as when a notebook's cell is rerun. Ours may not."""
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or not callable(value):
            raise UserError(
                f"A {self.kind} is registered with a name of letters, digits and underscores, and "
                f"a class or function, not with {name!r} and {value!r}."
            )
        import_module(self.home)
        former = self._entries.get(name, value)
        if former is not value and getattr(former, "__module__", "").startswith("mammostyle."):
            raise UserError(f"mammostyle has a {self.kind} called {name}. Choose another name.")
        self._entries[name] = value

    def __getitem__(self, name: str) -> Any:
        import_module(self.home)
        if name not in self._entries:
            self._entries[name] = self._load(name)
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        import_module(self.home)
        installed = sorted(entry_points(group=self.group).names - self._entries.keys())
        return iter([*self._entries, *installed])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        import_module(self.home)
        return name in self._entries or name in entry_points(group=self.group).names

    def _load(self, name: str) -> Any:
        for entry in entry_points(group=self.group, name=name):
            try:
                return entry.load()
            except (ImportError, AttributeError) as error:
                raise UserError(
                    f"The {self.kind} {name} is installed as {entry.value}, which cannot be "
                    f"imported: {error}. Install its package again."
                ) from error
        hint = "".join(f" Did you mean {each}?" for each in get_close_matches(name, list(self), 1))
        raise UserError(
            f"There is no {self.kind} called {name}.{hint} Choose from: {', '.join(self)}. If it "
            f"is a plug-in, install the package that has it under {self.group}, or register it."
        )


MODELS = Registry("model", "mammostyle.models", "mammostyle.models")
METRICS = Registry("metric", "mammostyle.metrics", "mammostyle.metrics")
ENCODERS = Registry("encoder", "mammostyle.encoders", "mammostyle.networks.encoders")
DATASETS = Registry("dataset layout", "mammostyle.datasets", "mammostyle.datasets.domains")


def register_model(name: str, cls: type) -> None:
    """Offer a subclass of `TranslationModel` as `model=NAME`.

    Its `settings_type`, a dataclass, gives the keys under `model` and their defaults.
    """
    MODELS.register(name, cls)


def register_metric(name: str, function: Callable[[Any, Any], Any]) -> None:
    """Offer a content score as `metrics.extra=[NAME]`.

    `function` maps the sources and their translations, each `[B, 1, H, W]` in [0, 1], to `[B]`.
    """
    METRICS.register(name, function)


def register_encoder(name: str, factory: Callable[..., Any]) -> None:
    """Offer features for the style distances as `encoders=[NAME]`.

    `factory()` returns a `torch.nn.Module` that maps `[B, 1, H, W]` in [0, 1] to `[B, D]`. A
    subclass of `Encoder` is instead called with the name, the weights file and the size.
    """
    ENCODERS.register(name, factory)


def register_dataset(name: str, reader: Callable[..., Any]) -> None:
    """Offer a layout of files as `domain@source=NAME`.

    `reader` takes the root folder. It gives a dictionary for each image, or a DataFrame, with the
    columns of a `labels.csv`.
    """
    DATASETS.register(name, reader)
