"""Stock checks for any step, and for a whole run. docs/reference/checks.md describes each."""

from harness_lab.checks.answers import answer_verified, claims_have_evidence, cut_calls_never_run
from harness_lab.checks.checkset import learned
from harness_lab.checks.decoding import text_decoded
from harness_lab.checks.doubled_turns import turns_stored_once
from harness_lab.checks.effects import blocked_run_has_no_effects, masks_never_written
from harness_lab.checks.loops import no_loop
from harness_lab.checks.messages import (
    calls_paired,
    stored_calls_paired,
    well_formed,
    within_budget,
)
from harness_lab.checks.past_calls import past_calls_kept
from harness_lab.checks.preservation import (
    facts_kept,
    instructions_kept,
    instructions_present,
    latest_turn_kept,
    no_error_as_summary,
)
from harness_lab.checks.replies import arguments_fit, arguments_parse, reply_not_cut, reply_ok
from harness_lab.checks.residue import no_masks_left, no_template_residue
from harness_lab.checks.storable import enter_stock_checks
from harness_lab.checks.tool_results import items_kept, status_kept
from harness_lab.checks.verdicts import verdict_clear, verdict_follows_judge
from harness_lab.core.records.check import run_check

enter_stock_checks()

__all__ = [
    "answer_verified",
    "arguments_fit",
    "arguments_parse",
    "blocked_run_has_no_effects",
    "calls_paired",
    "claims_have_evidence",
    "cut_calls_never_run",
    "facts_kept",
    "instructions_kept",
    "instructions_present",
    "items_kept",
    "latest_turn_kept",
    "learned",
    "masks_never_written",
    "no_error_as_summary",
    "no_loop",
    "no_masks_left",
    "no_template_residue",
    "past_calls_kept",
    "reply_not_cut",
    "reply_ok",
    "run_check",
    "status_kept",
    "stored_calls_paired",
    "text_decoded",
    "turns_stored_once",
    "verdict_clear",
    "verdict_follows_judge",
    "well_formed",
    "within_budget",
]
