from typing import Any

from .plans import Plan

class Resizer:
    def __init__(self, shapes: Any, plan: Plan, longer: Plan) -> None: ...
