"""What every learned rule has."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.selectors import parse_selector
from harness_lab.checks.rules.turned_down import was_turned_down
from harness_lab.core.records.finding import Channel, Objection, Severity

# True where the rule holds, a reason where it is broken, None where it has nothing to judge.
Verdict = Literal[True] | str | None


def _readable(selector: str) -> str:
    parse_selector(selector)
    return selector


Selector = Annotated[str, AfterValidator(_readable)]


class Rule(BaseModel):
    """One demand on a step's calls. A subclass in `rules/kinds/` is a kind of rule.

    A kind sets `kind`, and defines `judge` and `summary`. With `propose`, it is also learned.
    These fields are common to every entry of a checks file:

    tool: the rule is about each call of this tool that the step's output asks for.
    blames: the rule is about the step's input, and blames the latest call of this layer.
    refused_too: the rule also holds for calls that the step refuses.
    as_sent: the rule reads a request or a reply as it crossed the wire, where that is known.
    severity: `unusual` where the support is too thin for the budget. It then fails nothing.
    support: the calls that the rule held on, and the tasks (`cases`) among them.
    """

    model_config = ConfigDict(strict=True, defer_build=True, validate_by_name=True)

    kind: ClassVar[str]
    # Kinds are applied from the lowest to the highest: the plainest objection is the best one.
    order: ClassVar[int] = 1000
    # Whether it judges a step's refusals too, which have none of the usual shape.
    applies_to_refusals: ClassVar[bool] = False
    # Whether its `values` field holds data from the runs, which a checks file stores apart.
    memorizes: ClassVar[bool] = False
    channel: ClassVar[Channel] = "relation"
    # A tool whose result does not follow from its arguments may have been given other arguments.
    rests_on_arguments: ClassVar[bool] = False
    # With fewer tasks behind it, a rule of this kind has raised false alarms in other domains.
    fewest_tasks: ClassVar[int] = 5
    # Whether it is kept although a few of the runs that it is learned from break it.
    tolerates_dirt: ClassVar[bool] = False

    tool: str | None = None
    blames: str | None = None
    refused_too: bool = False
    as_sent: bool = False
    severity: Severity = "fault"
    support: dict[str, int] = {}

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator["Rule"]:
        """Candidates for one step, from its healthy calls. `learn` keeps those that hold.

        Kinds whose search spans several steps have a miner in `harness_lab.analysis.learn` instead.
        """
        return iter(())

    @property
    def claim(self) -> str:
        """The sort of demand. Rules of one sort are about equally likely to raise a false alarm."""
        return self.kind

    @property
    def demands(self) -> int:
        """In how many places, such as fields, a healthy run might break it."""
        return 1

    @property
    def tasks(self) -> int:
        """How many independent tasks bear it out."""
        return self.support.get("cases", 0)

    def judge(self, view: CallView) -> Verdict:
        """Applies the rule to one call."""
        raise NotImplementedError

    def summary(self) -> str:
        """What the rule demands, in a few words."""
        raise NotImplementedError

    def parts(self) -> Iterator["Rule"]:
        """Smaller rules that each demand a part of what this one does."""
        return iter(())

    def loosened(self, view: CallView) -> "Rule":
        """A weaker rule, nearer to accepting a call that this one objects to."""
        return self.model_copy(update={"severity": "unusual"})

    def judges_alone(self, view: CallView) -> bool:
        """Whether the output is no answer of the usual sort, so that other rules do not apply."""
        return False

    def expects_an_answer(self, view: CallView) -> bool:
        """Whether a tool that rightly turned the call down would break the rule."""
        return self.claim != "text" or self.blames is not None

    def verdict(self, view: CallView) -> Verdict:
        """As `judge`, but a rule about a `tool` is applied to each call of that tool."""
        if self.as_sent:
            if view.call.wire is None:
                return None
            view = view.as_sent
        if self.tool is None:
            return self.judge(view)
        verdicts = [self.judge(call) for call in view.calls_of(self.tool)]
        reason = next((verdict for verdict in verdicts if isinstance(verdict, str)), None)
        if reason:
            return Objection.reworded(reason, f"{reason} (in a call of {self.tool})")
        return any(verdicts) or None

    def objection(self, view: CallView, *, may_turn_down: bool = True) -> Objection | None:
        """Why the call breaks this rule, with the rule's kind. None where it does not."""
        if not isinstance(reason := self.verdict(view), str):
            return None
        objection = Objection.reworded(reason, f"{reason} [{self.kind} rule]", rule=self.kind)
        is_excused = may_turn_down and self.expects_an_answer(view) and was_turned_down(view)
        if self.severity == "unusual" or is_excused:
            objection.severity = "unusual"
        if self.rests_on_arguments and view.call.layer == "tool" and not self.blames:
            objection.suspects = ("model",)
        return objection

    def to_dict(self) -> dict[str, Any]:
        fields = self.model_dump(by_alias=True, exclude_defaults=True, exclude={"support"})
        return {"rule": self.kind, **fields, **({"support": self.support} if self.support else {})}
