"""The Jinja templates of prompts and reports. An unknown variable is an error."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

_TEMPLATES = Environment(
    loader=PackageLoader("drpixel.agent", "prompts"),
    undefined=StrictUndefined,
    autoescape=select_autoescape(["html"]),
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(name: str, /, **variables: object) -> str:
    return _TEMPLATES.get_template(name).render(variables).strip()
