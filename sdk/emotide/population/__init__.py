"""Learning across speakers. A device needs only `summarise`; `refit` makes a bundle of what that gives."""

from emotide.population.summary import Summary, summarise, width_of

__all__ = ["Summary", "summarise", "width_of"]
