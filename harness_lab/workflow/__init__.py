"""A small state machine for agent work: code picks the next state, and a model fills in fields."""

from harness_lab.workflow.chat import ChatModel, ModelError
from harness_lab.workflow.machine import Workflow
from harness_lab.workflow.parts import Tool, Transition
from harness_lab.workflow.planner import Planner
from harness_lab.workflow.state import State
from harness_lab.workflow.store import Job, Store
from harness_lab.workflow.tools import Toolbox, ToolRefused

__all__ = [
    "ChatModel",
    "Job",
    "ModelError",
    "Planner",
    "State",
    "Store",
    "Tool",
    "ToolRefused",
    "Toolbox",
    "Transition",
    "Workflow",
]
