"""Rollouts of the scripted server's sums, as other tools write them. Problem `a` is right in `a mod 5` of 4."""

SYSTEM = "You are a helpful assistant."
INSTRUCTION = " Let's think step by step and output the final answer within \\boxed{}."
DECODED = {
    "chatml": "system\n{system}\nuser\n{turn}\nassistant\n",
    "chatml, no system": "user\n{turn}\nassistant\n",
    "chatml, thinking off": "user\n{turn}\nassistant\n<think>\n\n</think>\n\n",
    "chatml, with an example": "system\n{system}\nuser\nWhat is 1 + 1?\nassistant\n2\nuser\n{turn}\nassistant\n",
    "chatml, prefilled": "system\n{system}\nuser\n{turn}\nassistant\nLet me solve this step by step.\n",
    "llama 3": "system\n\nCutting Knowledge Date: December 2023\n\n{system}user\n\n{turn}assistant\n\n",
    "gemma": "user\n{turn}\nmodel\n",
    "gpt-oss": "system{system}\n\nReasoning: medium.user{turn}assistant",
    "deepseek": "<\uff5cUser\uff5c>{turn}<\uff5cAssistant\uff5c>",
    "tokens kept": "<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{turn}<|im_end|><|im_start|>assistant",
    "tokens kept, with an example": (
        "<|im_start|>user\nWhat is 1 + 1?<|im_end|>\n<|im_start|>assistant\n2<|im_end|>\n"
        "<|im_start|>user\n{turn}<|im_end|>\n<|im_start|>assistant\n"
    ),
    "smollm 3": "system\n## Metadata\nReasoning Mode: /no_think\n\n{system}\nuser\n{turn}\nassistant\n",
    "qwen 3, told not to think": "user\n{turn} /no_think\nassistant\n",
    "granite": "system{system}\nuser{turn}\nassistant",
    "open-reasoner-zero": (
        "You must put your answer inside <answer> </answer> tags. And your final answer will be extracted "
        "automatically by the \\boxed{{}} tag.\nThis is the problem:\n{turn}"
    ),
    "plain": "{turn}",
}


def question(a):
    return f"What is {a} + 100?"


def rendered(text, template="chatml"):
    return DECODED[template].format(system=SYSTEM, turn=text + INSTRUCTION)


def replies(a):
    """Return the four replies to problem `a`, each with whether it is right. The later ones are shorter."""
    steps = "".join(f"Step {word} brings us nearer.\n" for word in ("one", "two", "three", "four", "five", "six"))
    found = []
    for place in range(4):
        working = steps[: len(steps) - 28 * place].rpartition("\n")[0]
        is_right = place < a % 5
        answer = a + 100 if is_right else 7000 + place
        found.append((f"{working}\nSo it is \\boxed{{{answer}}}.", is_right))
    return found


def verl(numbers, step=1, template="chatml"):
    """Return the lines of a verl dump, with every problem's first reply before any second one."""
    lines = []
    for place in range(4):
        for a in numbers:
            text, is_right = replies(a)[place]
            prompt = rendered(question(a), template)
            lines.append({"input": prompt, "output": text, "gts": str(a + 100), "score": float(is_right), "step": step})
    return lines


def counts(rows):
    return {row["question"]: (row["successes"], row["rollouts"]) for row in rows}


def expected(numbers, times=1):
    return {question(a): (times * (a % 5), times * 4) for a in numbers}
