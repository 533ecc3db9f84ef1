"""The reports' pages."""

from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(
    loader=PackageLoader("emotide_training", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
