"""Conversations of two turns each."""

import llm

model = llm.get_model("gpt-4o")

for room in ("N2", "N14", "V9", "Z30"):
    conversation = model.conversation()
    for question in (f"Book room {room} for Monday.", f"Put a projector in {room} too."):
        print(conversation.prompt(question, system="You book rooms.", stream=False).text())
