"""What to add to a step that misses a fault. These are leads: `advise` proves rules by a sweep."""

from harness_lab.sweep.engine.results import Trial

# The stock check that is made for each operator's kind of damage.
STOCK_CHECKS = {
    "drop_system_message": "instructions_kept",
    "orphan_result_head": "calls_paired",
    "orphan_result_middle": "calls_paired",
    "unanswered_call": "calls_paired",
    "message_between_call_and_result": "calls_paired",
    "two_calls_with_one_id": "calls_paired",
    "error_text_as_summary": "no_error_as_summary",
    "template_residue": "no_template_residue",
    "verdict_as_prose": "verdict_clear",
}
_TIMEOUT = "Add a timeout to the step."
_BY_OPERATOR = {
    operator: sentence
    for operators, sentence in {
        "hang stall mcp_no_reply": _TIMEOUT,
        "always_pass": "Add a canary, an input that it must reject, and run in hardened mode.",
        "always_fail": "Add a reference, or a relation on when it may refuse.",
        "no_output skipped": "Add a contract that the output is not None.",
        "drop_key null_field": "Add a contract that requires each field.",
        "empty": "Add a contract on which texts and lists may not be empty.",
        "drop_items": "Add a relation that counts the items against the input or a total.",
        "drop_head drop_user_task": "Add a relation that the user's task and its facts are kept.",
        "drop_id_or_number": "Add a relation that the input's ids and numbers reach the output.",
        "drop_tool drop_schema_field drop_setting": "Add a contract on what a request must hold.",
        "cut_text cut_then_repair_json": "Add a contract that the output parses and is whole.",
        "change_number integer_through_double": "Add a relation that works the numbers out again.",
        "error_text_as_data random_error_text mask_string random_mask html_escape": (
            "Add a contract on the format of each text."
        ),
        "stale_output other_cases_output input_passed_through swap_two_results": (
            "Add a relation that the output answers this input, such as by its id."
        ),
        "misdecode_text": "Add a contract on which characters each text may hold.",
        "reorder_rows": "Add a contract on the order, if it matters.",
        "double_turn": "Add a check that no turn is stored twice.",
        "double_effect": "Add a run check that the effect happens once.",
    }.items()
    for operator in operators.split()
}
# What a model or a tool returns seldom follows from its input.
_FROM_OUTSIDE = {
    "drop_id_or_number": "Add a contract on the ids and numbers that each text must hold.",
    "change_number": "Add a relation that holds its numbers against another source, or a total.",
}
_BY_CLASS = {
    "crash": "Let the step raise its error, or add a contract that refuses an error as output.",
    "missing": "Add a contract that requires every part of the output.",
    "malformed": "Add a contract on the output's type or schema.",
    "code": "Add a relation or a reference that covers what this line computes.",
}
_OTHERWISE = "Add a relation between input and output, or a reference."


def remedy_for(miss: Trial, closed_in: str | None = None) -> str:
    if closed_in:
        return f"Run in {closed_in} mode, which localized it every time."
    if miss.outcome == "hung":
        return _TIMEOUT
    if miss.mode == "bare":
        return "Bare mode runs no checks. Sweep full mode to see what yours catch."
    if miss.stand_in:
        return "This step holds none of your code. Add checks for it with harness-lab learn."
    if miss.operator in STOCK_CHECKS:
        return f"Add hl.checks.{STOCK_CHECKS[miss.operator]} to the step's contract."
    if miss.layer in ("model", "tool") and miss.operator in _FROM_OUTSIDE:
        return _FROM_OUTSIDE[miss.operator]
    return _BY_OPERATOR.get(miss.operator) or _BY_CLASS.get(miss.fault, _OTHERWISE)
