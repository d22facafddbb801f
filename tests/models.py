"""The models that tests use."""

from llmkg.llm.protocol import Usage

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
ONE_SEARCH = "threshold = 0.0\nquery = { retry = false, sure_path = 0.0 }"
"""A preset for that model, which is never sure, and so would search everything twice."""
NO = -20.0


class Scripted:
    """Means one chain or one query, and gives the listed answers to every lesser question."""

    name = "scripted"
    usage = Usage()

    def __init__(self, meaning, says=(), context=4096):
        self.meaning = f" {meaning}\n\n"
        self.says = {"thing", "opposite", "same", "none", *says}
        self.context = context
        self.prompts = []

    def count_tokens(self, text):
        return len(text) // 3

    def choose(self, prompt, choices):
        self.prompts.append(prompt)
        return [[self._score(prompt, each, option) for option in each.options] for each in choices]

    def _score(self, prompt, choice, option):
        if prompt.text.endswith(("Meaning:", "SELECT")):
            return 0.0 if self.meaning.startswith(choice.lead + option) else NO
        if option == " same\n" and not choice.lead:
            return 0.0 if "mutual" in self.says else NO
        if option == " opposite\n" and "mutual" in self.says:
            return NO
        if option == " same\n" and "different" in self.says:
            return NO
        return 0.0 if option.strip() in self.says else NO
