import pytest

import harness_lab as hl
from harness_lab.workflow import Planner, State, Store, Tool, Transition, Workflow
from harness_lab.workflow.asking import reply_with
from harness_lab.workflow.store import Superseded

PAINT = {
    "type": "object",
    "properties": {"colour": {"$ref": "#/$defs/colour"}},
    "required": ["colour"],
    "$defs": {"colour": {"enum": ["red", "blue"]}},
}
DONE = State("done", kind="final")


@pytest.fixture
def store():
    with Store() as opened:
        yield opened


@pytest.fixture
def wall():
    return []


@pytest.fixture
def paint(wall):
    def apply(colour):
        wall.append(colour)
        return {"coats": len(wall)}

    return Tool("paint", apply, PAINT, undo=lambda colour: wall.remove(colour))


def chain(*states, tools=(), **options):
    states = [*states, DONE]
    links = [Transition(a.name, b.name) for a, b in zip(states, states[1:], strict=False)]  # noqa: RUF007
    return Workflow(states, links, tools=tools, **options)


def paints(colour):
    return lambda context, tools: tools.call("paint", colour=colour)


def fails(context, tools):
    context["half"] = "written"
    raise RuntimeError("no luck")


@pytest.mark.parametrize(("size", "state"), [(3, "small"), (30, "big")])
def test_transitions_may_be_code(store, size, state):
    workflow = Workflow(
        [
            State("weigh", lambda context, _: {"double": 2 * context["size"]}),
            State("small", kind="final"),
            State("big", kind="final"),
        ],
        [
            Transition("weigh", "big", condition=lambda context: context["double"] > 10),
            Transition("weigh", "small"),
        ],
    )
    job = workflow.start(store, "a", {"size": size})
    assert (job.status, job.state, job.context["double"]) == ("done", state, 2 * size)


@pytest.mark.parametrize(
    ("bound", "colour", "reason"),
    [((), "red", "not bound to state 'a'"), (["paint"], "green", "green")],
)
def test_a_tool_needs_its_state_and_its_schema(store, paint, wall, bound, colour, reason):
    job = chain(State("a", paints(colour), tools=bound), tools=[paint]).start(store, "j")
    assert (job.status, wall) == ("held", [])
    assert reason in job.reason


def test_retries_are_bounded_and_each_starts_afresh(store, paint, wall):
    seen = []

    def flaky(context, tools):
        seen.append((dict(context), list(wall)))
        tools.call("paint", colour="red")
        fails(context, tools)

    job = chain(State("a", flaky, tools=["paint"], retries=2), tools=[paint]).start(store, "j")
    assert seen == [({}, [])] * 3
    assert (job.status, wall) == ("held", [])


def test_a_failure_rolls_back_to_the_last_stable_state_and_a_person_may_retry(store, paint, wall):
    broken = [True]
    workflow = chain(
        State("prime", paints("blue"), tools=["paint"]),
        State("finish", paints("red"), tools=["paint"], stable=True),
        State("inspect", lambda context, tools: fails(context, tools) if broken else None),
        tools=[paint],
    )
    job = workflow.start(store, "j")
    assert (job.status, job.state, job.context, wall) == ("held", "finish", {"coats": 1}, ["blue"])
    assert workflow.resume(store, "j").status == "held"
    broken.clear()
    store.decide("j", True, by="inspector")
    assert workflow.resume(store, "j").status == "done"
    assert wall == ["blue", "red"]


def test_a_call_that_cannot_be_undone_is_named(store):
    send = Tool("send", lambda: None, {})
    workflow = chain(
        State("a", lambda _, tools: tools.call("send"), tools=["send"]),
        State("b", fails),
        tools=[send],
    )
    assert workflow.start(store, "j").reason.endswith("(not undone: send)")
    assert store.decide("j", False, by="inspector").status == "rejected"


def test_an_interrupted_state_is_undone_and_run_again(store, paint, wall):
    interrupts = [KeyboardInterrupt]

    def handler(context, tools):
        tools.call("paint", colour="red")
        if interrupts:
            raise interrupts.pop()

    workflow = chain(State("a", handler, tools=["paint"]), tools=[paint])
    with pytest.raises(KeyboardInterrupt):
        workflow.start(store, "j")
    assert workflow.start(store, "j").status == "done"
    assert wall == ["red"]


def test_each_review_needs_its_own_decision(store):
    workflow = chain(State("first", kind="review"), State("second", kind="review"))
    workflow.start(store, "j")
    store.decide("j", True, by="lead", note="fine")
    with pytest.raises(hl.UsageError, match="nothing to decide"):
        store.decide("j", False, by="deputy")
    job = workflow.resume(store, "j")
    assert (job.status, job.state) == ("waiting", "second")
    job = workflow.rollback(store, "j")
    assert (job.status, job.state, job.context) == ("waiting", "first", {})


def test_a_process_that_was_overtaken_calls_no_tool(store, paint, wall):
    def overtaken(context, tools):
        store.save(store.job("j"), "resumed")
        tools.call("paint", colour="red")

    with pytest.raises(Superseded):
        chain(State("a", overtaken, tools=["paint"]), tools=[paint]).start(store, "j")
    assert wall == []


def test_an_endless_cycle_is_held(store):
    never = {"field": "stop", "exists": True}
    links = [Transition("a", "done", condition=never), Transition("a", "a")]
    job = Workflow([State("a"), DONE], links, max_steps=5).start(store, "j")
    assert (job.status, job.reason) == ("held", "no end after 5 states")


def test_a_context_that_cannot_be_stored_holds_the_job(store):
    job = chain(State("a", lambda *_: {"seen": {1}})).start(store, "j")
    assert job.status == "held"
    assert "not JSON serializable" in job.reason


def action(colour, coats):
    return {"tool": "paint", "arguments": {"colour": colour}, "expect": {"coats": coats}}


@pytest.mark.parametrize(
    ("plan", "painted", "reason"),
    [
        ({"actions": [action("red", 1), action("red", 2)]}, ["red", "red"], None),
        ({"actions": [action("red", 1), action("red", 7)]}, ["blue"], "expected {'coats': 7}"),
        ({"actions": [action("red", 1), action("green", 2)]}, ["blue"], "does not fit"),
        ({"actions": [{**action("red", 1), "tool": "demolish"}]}, ["blue"], "does not fit"),
        ({"actions": [action("blue", 1)]}, ["blue"], "only red"),
        ('{"actions": [', ["blue"], "cut off"),
    ],
)
def test_a_plan_is_followed_or_falls_back_to_the_rules(store, paint, wall, plan, painted, reason):
    def only_red(actions, task):
        return actions[0]["arguments"]["colour"] == "red" or "only red"

    planner = Planner(lambda _: reply_with(plan), "Paint.", "wish", only_red)
    workflow = Workflow(
        [
            State("plan", planner, tools=["paint"]),
            State("rules", paints("blue"), tools=["paint"]),
            DONE,
        ],
        [
            Transition("plan", "done", condition={"field": "plan.followed", "equals": True}),
            Transition("plan", "rules"),
            Transition("rules", "done"),
        ],
        tools=[paint],
    )
    run = hl.run(lambda wish: workflow.start(store, "j", {"wish": wish}), "warm", mode="bare")
    assert (run.output.status, wall) == ("done", painted)
    assert reason is None or reason in run.output.context["plan"]["reason"]
    assert reason is None or any(reason in event["detail"] for event in store.events("j"))
    if reason and not reason.startswith("expected"):
        assert len(run.trace.of_step("paint")) == 1, "a refused plan runs no action"
