"""Telling a model's thinking from its reply."""


def split_reasoning(text: str) -> tuple[str, str]:
    """(reasoning, reply). The opening tag may have been in the prompt; a thought never closed leaves no reply."""
    thought, closed, reply = text.rpartition("</think>")
    if closed:
        return thought.strip().removeprefix("<think>").strip(), reply.lstrip("\r\n")
    if text.lstrip().startswith("<think>"):
        return text.strip().removeprefix("<think>").strip(), ""
    return "", text
