"""Makes Dash components and reads their props, with the same results as Dash's own methods in a fraction of their time.

Dash checks every prop's name for each component that it makes or writes. A view has hundreds of components and a
report has millions, but they have only a few dozen shapes. So Dash is asked once for each shape.
"""

from typing import Any

from dash.development.base_component import Component

_ComponentShape = tuple[type[Component], tuple[str, ...]]
"""A kind of component, and the names of its props or attributes."""

_own_attributes: dict[_ComponentShape, dict[str, Any]] = {}
"""What Dash's constructor sets on a component besides its props."""
_json_outlines: dict[_ComponentShape, tuple[dict[str, Any], list[str]]] = {}
"""What Dash writes for a component besides its props, and which of its attributes are props."""


def new_component(kind: type[Component], props: dict[str, Any]) -> Component:
    """The same as `kind(**props)`."""
    shape = (kind, tuple(props))
    if (attributes := _own_attributes.get(shape)) is None:
        component = kind(**props)
        _own_attributes[shape] = {name: value for name, value in vars(component).items() if name not in props}
        return component
    component = object.__new__(kind)
    component.__dict__ = attributes | props
    return component


def component_json(component: Component) -> dict[str, Any]:
    """The same as `component.to_plotly_json()`."""
    envelope, names = _json_outline(component)
    attributes = vars(component)
    return envelope | {"props": {name: attributes[name] for name in names}}


def prop_names(component: Component) -> list[str]:
    """The names of the component's props, which are among its attributes."""
    return _json_outline(component)[1]


def props_of(component: Component) -> dict[str, Any]:
    props: dict[str, Any] = component_json(component)["props"]
    return props


def _json_outline(component: Component) -> tuple[dict[str, Any], list[str]]:
    shape = (type(component), tuple(vars(component)))
    if (outline := _json_outlines.get(shape)) is None:
        written = component.to_plotly_json()
        outline = _json_outlines[shape] = (written | {"props": None}, list(written["props"]))
    return outline
