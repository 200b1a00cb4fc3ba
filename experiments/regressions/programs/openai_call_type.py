"""An agent with one tool, on the chat API."""

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled

set_tracing_disabled(True)
set_default_openai_api("chat_completions")


@function_tool
def find_platform(code: str) -> str:
    """Say where a train leaves from."""
    return f"{code} leaves from platform {int(code[1:]) % 9 + 1}"


agent = Agent("station", instructions="You help travellers.", model="gpt-4o", tools=[find_platform])

for train in ("R14", "R52", "X301", "S8"):
    print(Runner.run_sync(agent, f"Where does {train} leave from?").final_output)
