"""Links by name."""

import dataclasses


@dataclasses.dataclass(frozen=True, slots=True)
class Link:
    """Assigned as a value, a late link: each read follows it to whatever bears `name` then.

    `pointer` is a JSON Pointer into that document, such as "/Oslo/twins/0".
    """

    name: str
    pointer: str = ""
