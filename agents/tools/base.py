from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from inspect import cleandoc
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from agents.sandbox.client import Sandbox


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool = False
    # For people; the model knows what it changed.
    diff: str = ""
    refused_hosts: tuple[str, ...] = ()


class ToolError(Exception):
    """The call cannot be carried out. The message goes back to the model."""


class Tool(BaseModel):
    """A subclass is a tool: its docstring and fields are what the model is told, an instance is one call."""

    model_config = ConfigDict(extra="forbid")

    name: ClassVar[str]
    writes: ClassVar[bool] = False

    @classmethod
    @cache
    def definition(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        return {"name": cls.name, "description": cleandoc(schema.pop("description")), "input_schema": schema}

    @property
    def subject(self) -> str:
        """What the call is about, for its line in the timeline."""
        return ""

    @abstractmethod
    def run(self, sandbox: Sandbox) -> ToolResult: ...
