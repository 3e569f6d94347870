"""What a release promises."""

from typing import Any, Literal, NamedTuple, TypeAlias

from smoothslice.arrays import options
from smoothslice.privacy.calibration import check_delta

Neighbours: TypeAlias = Literal["add/remove", "replace"]


def check_neighbours(neighbours: Any) -> Neighbours:
    return options.choice("neighbours", neighbours, ("add/remove", "replace"))


class Guarantee(NamedTuple):
    """(epsilon, delta)-differential privacy, and mu-GDP, between data sets that are `neighbours`."""

    epsilon: float
    delta: float
    mu: float
    neighbours: Neighbours

    def __str__(self) -> str:
        change = "adding or removing" if self.neighbours == "add/remove" else "replacing"
        budget = f"epsilon {self.epsilon:g} and delta {self.delta:g}"
        return f"differentially private with {budget}, for {change} one row"

    @staticmethod
    def from_settings(settings: dict[str, Any]) -> "Guarantee":
        epsilon, mu = (options.number(name, settings[name], low=0) for name in ("epsilon", "mu"))
        return Guarantee(
            epsilon, check_delta(settings["delta"]), mu, check_neighbours(settings["neighbours"])
        )
