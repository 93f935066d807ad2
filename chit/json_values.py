"""JSON objects, as the layers that describe things build them."""

from typing import Any

Json = dict[str, Any]


def present(**fields: Any) -> Json:
    """An object without the fields that are None."""
    return {name: value for name, value in fields.items() if value is not None}
