from pydantic import BaseModel, model_validator

import harness_lab as hl


class Reply(BaseModel):
    text: str

    @model_validator(mode="before")
    @classmethod
    def takes_a_dict(cls, fields):
        return {"text": fields.get("text")}


class Question(BaseModel):
    asks: str


def test_a_validator_of_one_member_does_not_fail_the_others():
    def diagnosis(contract):
        step = hl.layer("context", step="union_member", contract=contract)(lambda case: case)
        return hl.run(step, [Question(asks="why"), Reply(text="so")]).diagnosis

    assert not diagnosis(list[Reply | Question]).detected
    assert diagnosis(list[Reply]).layer == "context"


class Text(str):
    pass


def test_a_subclass_of_str_is_a_string_to_a_schema():
    step = hl.layer("model", step="text_subclass", contract={"type": "string", "minLength": 2})(
        Text
    )
    assert [hl.run(step, text).diagnosis.detected for text in ("ok", "k")] == [False, True]
