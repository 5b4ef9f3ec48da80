"""IFEval prompts joined with GPT-4's responses and their recorded strict verdicts."""

from dolci_assets_tests.support.jsonl import read_jsonl


def read_labelled_rows(directory):
    rows_by_prompt = {
        row["prompt"]: row for row in read_jsonl(directory / "ifeval_input_data.jsonl")
    }
    labelled = read_jsonl(directory / "ifeval_gpt4_verdicts_strict.jsonl")
    return [rows_by_prompt[row["prompt"]] | row for row in labelled]


def split_by_constraint(rows):
    return [
        row | {"instruction_id_list": [name], "kwargs": [kwargs], "follow_all_instructions": label}
        for row in rows
        for name, kwargs, label in zip(
            row["instruction_id_list"], row["kwargs"], row["follow_instruction_list"], strict=True
        )
    ]
