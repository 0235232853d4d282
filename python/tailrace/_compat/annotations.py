"""PyFlink's type variables, its API stability decorators, and the release whose API Tailrace implements."""

from typing import TypeVar

__version__ = "2.4.0"

ACC = TypeVar("ACC")
IN = TypeVar("IN")
IN1 = TypeVar("IN1")
IN2 = TypeVar("IN2")
K = TypeVar("K")
KEY = TypeVar("KEY")
OUT = TypeVar("OUT")
T = TypeVar("T")
V = TypeVar("V")
W = TypeVar("W")
W2 = TypeVar("W2")


class Public:
    """A decorator that only documents its target."""

    def __init__(self, since: str | None = None, detail: str | None = None) -> None:
        self.since, self.detail = since, detail

    def __call__[Target](self, target: Target) -> Target:
        return target


BaseAPIStabilityDecorator = Deprecated = Experimental = Internal = PublicEvolving = Public
