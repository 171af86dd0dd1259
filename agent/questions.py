"""The built-in tool with which the model asks a person a question."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from sayso.agent.encoding import Args
from sayso.agent.parameters import TypedParameters
from sayso.agent.schemas import SchemaParameters
from sayso.agent.tool import Tool

ANSWER = "answer"
Label = Annotated[str, Field(min_length=1, max_length=75)]
Choices = Annotated[list[Label], Field(max_length=25)]


class FormField(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: Label
    type: Literal["string", "integer", "number", "boolean"] = "string"
    choices: Choices = []
    required: bool = True


def question_tool(wait: float) -> Tool:
    def ask_human(
        question: Annotated[str, Field(min_length=1, max_length=2_000)],
        choices: Choices | None = None,
        form: Annotated[list[FormField], Field(max_length=20)] | None = None,
    ) -> None: ...

    return Tool(
        name="ask_human",
        description="Ask the person a question and wait for the answer. An answer approves nothing.",
        parameters=TypedParameters(ask_human),
        argument_notes={"choices": "To have them pick one.", "form": "To have them fill in several values."},
        kind="question",
        code="question",
        read_only=True,
        wait=wait,
    )


def answer_schema(question: Args) -> dict[str, Any]:
    """Free text and a choice are forms of one field."""
    fields = question["form"] or [{"name": ANSWER, "type": "string", "choices": question["choices"], "required": True}]
    return {
        "type": "object",
        "properties": {
            one["name"]: {"enum": list(dict.fromkeys(one["choices"]))} if one["choices"] else {"type": one["type"]}
            for one in fields
        },
        "required": list(dict.fromkeys(one["name"] for one in fields if one["required"])),
        "additionalProperties": False,
    }


def read_answer(question: Args, given: Any) -> Any:
    """Takes a form's values, or for any other question the answer itself. Raises InvalidArguments."""
    values = given if isinstance(given, dict) else {ANSWER: given}
    SchemaParameters(answer_schema(question)).rebuild(values)
    return values if question["form"] else values[ANSWER]
