"""An agent that makes a plan before it acts."""

from smolagents import OpenAIServerModel, ToolCallingAgent, tool


@tool
def find_shelf(code: str) -> str:
    """Say where a book stands.

    Args:
        code: The book's code.
    """
    return f"{code} is on shelf {int(code[1:]) % 12 + 1}"


for book in ("K15", "M208", "T77", "W3"):
    model = OpenAIServerModel("gpt-4o")
    agent = ToolCallingAgent([find_shelf], model, planning_interval=5, verbosity_level=-1)
    print(book, agent.run(f"Where is the book {book}?"))
