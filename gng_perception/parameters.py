"""Parameters, declared once: validation, ROS descriptors, YAML and docs all come from here."""

from __future__ import annotations

import dataclasses
import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

P = TypeVar('P', bound='Parameters')


@dataclass(frozen=True)
class Spec:
    """What one parameter means and which values it takes. Its type is that of its default."""

    default: Any
    description: str
    unit: str = ''
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    read_only: bool = False
    zero_is_automatic: bool = False  # 0 is allowed too, below `low`

    @property
    def summary(self) -> str:
        return self.description + (f' [{self.unit}]' if self.unit else '')

    @property
    def allowed(self) -> str:
        """The values that it takes, in words."""
        if self.choices:
            return 'one of ' + ', '.join(self.choices)
        if isinstance(self.default, bool):
            return 'true or false'
        if isinstance(self.default, str):
            return 'text'
        if self.default == ():
            return 'a list of names'
        if isinstance(self.default, tuple):
            return f'a list of {len(self.default)} numbers'
        kind = 'a whole number' if isinstance(self.default, int) else 'a number'
        kind = '0, or ' * self.zero_is_automatic + kind
        if math.isfinite(self.high):
            return f'{kind} from {self.low:.10g} to {self.high:.10g}'
        return f'{kind} from {self.low:.10g} up' if math.isfinite(self.low) else kind

    def check(self, name: str, value: Any) -> Any:
        """Return `value` as the default's type, so that 50 serves for 50.0, or say why not."""
        try:
            return self._convert(value, self.default)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f'{name} must be {self.allowed}, not {value!r}') from None

    def _convert(self, value: Any, like: Any) -> Any:
        if like == ():
            if isinstance(value, str):
                raise TypeError
            # ROS cannot carry an empty list everywhere, so [''] stands for one.
            return tuple(self._convert(each, '') for each in value if each != '')
        if isinstance(like, tuple):
            return tuple(self._convert(*pair) for pair in zip(value, like, strict=True))
        if isinstance(like, bool | str):
            if not isinstance(value, type(like)):
                raise TypeError
            return self.choices[self.choices.index(str(value).lower())] if self.choices else value
        if isinstance(value, str):  # YAML reads 1e-3 as text
            value = float(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError
        in_range = self.low <= float(value) <= self.high or (self.zero_is_automatic and not value)
        if not in_range or (isinstance(like, int) and value % 1):
            raise ValueError
        return type(like)(value)


def parameter(default: Any, description: str, **details: Any) -> Any:
    """A field of a `Parameters` dataclass; `details` are the other fields of `Spec`."""
    return dataclasses.field(
        default=default, metadata={'spec': Spec(default, description, **details)}
    )


@dataclass(frozen=True)
class Parameters:
    """Base of the frozen dataclasses that hold parameters. An instance is always valid.

    Parameter sets combine by inheritance. To check several fields together, extend `__post_init__`.
    """

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            object.__setattr__(self, name, spec.check(name, getattr(self, name)))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        fields = dataclasses.fields(cls)
        return {field.name: field.metadata['spec'] for field in fields if field.metadata}

    def declared(self, values: Mapping[str, Any]) -> dict[str, Spec]:
        """Return `specs`, plus the specs of any groups that `values` names, such as sensors."""
        return self.specs()

    def value(self, name: str) -> Any:
        return getattr(self, name)

    def changed(self: P, values: Mapping[str, Any]) -> P:
        """A copy with these values; a name that is not a parameter is an error."""
        known = self.specs()
        for name in values:
            if name not in known:
                raise ValueError(unknown_parameter(name, known))
        return dataclasses.replace(self, **values)

    def only(self, kind: type[Parameters]) -> dict[str, Any]:
        """Return the values of the parameters that the base class `kind` declares."""
        return {name: getattr(self, name) for name in kind.specs()}


def unknown_parameter(name: str, known: Iterable[str]) -> str:
    """The message for a misspelt parameter."""
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f'unknown parameter {name!r}' + (f'; did you mean {close[0]!r}?' if close else '')
