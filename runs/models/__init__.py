from runs.models.approvals import Approval
from runs.models.repositories import Repository, RepositoryCheck
from runs.models.runs import Artifact, Event, Mode, Run, RunRepository, Stage, Status, Step

__all__ = [
    "Approval",
    "Artifact",
    "Event",
    "Mode",
    "Repository",
    "RepositoryCheck",
    "Run",
    "RunRepository",
    "Stage",
    "Status",
    "Step",
]
