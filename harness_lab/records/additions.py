"""What later releases added unasked, so that an upgrade turns nobody's CI red.

The set of first operators never changes. A new automatic check joins its set here, and a new
automatic step is marked by `Step.newer`.
"""

# The version of the scoring. `gate/rescoring.py` lists what each one corrected.
SCORING = 2

FIRST_OPERATORS = frozenset(
    """
    raise hang http_400 http_429 http_500 stream_error stall mcp_tool_error mcp_rpc_error
    mcp_no_reply no_output drop_key null_field empty drop_items drop_system_message
    drop_user_task drop_head skipped error_with_200 stream_ends_early cut_at_token_limit
    mcp_first_block_only mcp_drop_structured retype print_as_text encode_twice cut_text
    template_residue orphan_result_head orphan_result_middle unanswered_call
    message_between_call_and_result two_calls_with_one_id verdict_as_prose html_with_200
    deltas_on_index_0 call_as_text mcp_break_schema mcp_stdout_noise change_number change_choice
    cut_then_repair_json integer_through_double html_escape mask_string error_text_as_data
    stale_output input_passed_through swap_two_results error_text_as_summary always_pass
    always_fail wrong_finish_reason repeat_call claim_success mcp_clear_error mcp_parts_disagree
    """.split()  # noqa: SIM905
)
# The `rule` of each finding that a suite gives unasked.
NEWER_CHECKS: frozenset[str] = frozenset(
    {"ended_well", "no_loop", "text_decoded", "turns_stored_once"}
)
