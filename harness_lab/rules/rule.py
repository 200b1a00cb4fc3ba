"""What every learned rule has."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView
from harness_lab.rules.selectors import parse_selector

# True where the rule holds, a reason where it is broken, None where it has nothing to judge.
Verdict = Literal[True] | str | None


def _readable(selector: str) -> str:
    parse_selector(selector)
    return selector


Selector = Annotated[str, AfterValidator(_readable)]


class Rule(BaseModel):
    """tool: the rule is about each call of this tool that the step's output asks for.
    blames: the rule is about the step's input, and blames the latest call of this layer.
    refused_too: the rule also holds for calls that the step refuses.
    support: the calls that the rule held on, and the independent cases among them.
    """

    model_config = ConfigDict(strict=True, defer_build=True, validate_by_name=True)

    kind: ClassVar[str]
    channel: ClassVar[Channel] = "relation"
    # A tool whose result does not follow from its arguments may have been given other arguments.
    rests_on_arguments: ClassVar[bool] = False

    tool: str | None = None
    blames: str | None = None
    refused_too: bool = False
    support: dict[str, int] = {}

    def judge(self, scene: CallView) -> Verdict:
        raise NotImplementedError

    def summary(self) -> str:
        """What the rule demands, in a few words."""
        raise NotImplementedError

    def parts(self) -> Iterator["Rule"]:
        """Smaller rules that each demand a part of what this one does."""
        return iter(())

    def verdict(self, scene: CallView) -> Verdict:
        if self.tool is None:
            return self.judge(scene)
        verdicts = [self.judge(call) for call in scene.calls_of(self.tool)]
        reason = next((verdict for verdict in verdicts if isinstance(verdict, str)), None)
        if reason:
            return Objection.reworded(reason, f"{reason} (in a call of {self.tool})")
        return any(verdicts) or None

    def objection(self, scene: CallView) -> Objection | None:
        """Why the call breaks this rule, with the rule's kind. None where it does not."""
        if not isinstance(reason := self.verdict(scene), str):
            return None
        objection = Objection.reworded(reason, f"{reason} [{self.kind} rule]", rule=self.kind)
        if self.rests_on_arguments and scene.call.layer == "tool" and not self.blames:
            objection.suspects = ("model",)
        return objection

    def to_dict(self) -> dict[str, Any]:
        fields = self.model_dump(by_alias=True, exclude_defaults=True, exclude={"support"})
        return {"rule": self.kind, **fields, **({"support": self.support} if self.support else {})}
