"""The shop agent as a bench, with no edit to the agent."""

import agent

import harness_lab as hl

layers = {"agent.find_order": "tool", "agent.trim": "context"}
bench = hl.attach(agent.answer, cases=agent.QUESTIONS, layers=layers)
