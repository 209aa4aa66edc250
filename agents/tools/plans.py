from pydantic import Field, field_validator

from agents.sandbox.client import Sandbox
from agents.tools.base import Tool, ToolResult


class SubmitPlan(Tool):
    """Hand in the plan for approval. Only for when you are asked to plan."""

    name = "submit_plan"

    plan: str = Field(description="The whole plan, in Markdown.")
    repositories: list[str] | None = Field(None, description="The repositories that will change.")
    model: str | None = Field(None, description="The model that you recommend for the implementation.")
    needs_changes: bool = Field(True, description="False ends the run at once; `plan` then says why.")

    @field_validator("repositories", mode="before")
    @classmethod
    def _one_string_of_names(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    def run(self, sandbox: Sandbox) -> ToolResult:
        return ToolResult("The plan is recorded. End your turn.")
