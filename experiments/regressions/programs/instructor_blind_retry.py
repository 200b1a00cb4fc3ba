"""Extracts a ticket from a message, and asks again when the reply is not valid."""

from typing import Literal

import instructor
from instructor.exceptions import InstructorRetryException
from openai import OpenAI
from pydantic import BaseModel


class Ticket(BaseModel):
    code: str
    urgency: Literal["low", "high"]


client = instructor.from_openai(OpenAI(), mode=instructor.Mode.JSON)

for printer in ("P10", "P13", "P24", "P37", "P42"):
    messages = [{"role": "user", "content": f"Printer {printer} is smoking."}]
    try:
        ticket = client.chat.completions.create(
            model="gpt-4o", response_model=Ticket, messages=messages, max_retries=2
        )
    except InstructorRetryException:
        print(printer, "goes to a person")
    else:
        print(ticket.code, ticket.urgency)
