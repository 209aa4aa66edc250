from collections.abc import Mapping

from pydantic import Field

from agents.sandbox.client import Sandbox
from agents.tools.base import Tool, ToolResult

_MAX_SECONDS = 900


class RunCommand(Tool):
    """Run a bash command, starting in the workspace root. Files in the workspace and in HOME are kept;
    /tmp and background processes can vanish between any two turns. Long output keeps its start and its end."""

    name = "run_command"

    command: str = Field(min_length=1, max_length=30_000)
    reason: str = Field("", max_length=2000, description="Why it is needed. Shown to whoever must approve it.")
    timeout_seconds: int = Field(300, ge=1, le=_MAX_SECONDS)

    @property
    def subject(self) -> str:
        return self.command

    def run(self, sandbox: Sandbox, env: Mapping[str, str] | None = None) -> ToolResult:
        result = sandbox.run(self.command, env=env, timeout_seconds=self.timeout_seconds)
        lines = [result.output.rstrip()]
        if result.refused_hosts:
            hosts = ", ".join(result.refused_hosts)
            lines.append(
                f"[Not on the network allow list: {hosts}. A person is asked, unless a rule or an earlier answer "
                "says no. Run it again only if you are told that they allowed it.]"
            )
        if result.private_hosts:
            hosts = ", ".join(result.private_hosts)
            lines.append(f"[Refused as a loopback, private or link-local address, which no approval changes: {hosts}]")
        lines += [f"[{note}]" for note in (*result.network_problems, result.limit) if note]
        if result.timed_out:
            lines.append(
                f"[Killed after {self.timeout_seconds} s, its time limit. `timeout_seconds` goes up to {_MAX_SECONDS}.]"
            )
        else:
            lines.append(f"[Exit code {result.exit_code}]")
        text = "\n".join(filter(None, lines))
        return ToolResult(text, failed=result.exit_code != 0, refused_hosts=tuple(result.refused_hosts))
