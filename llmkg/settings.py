"""What a user can choose about how questions are answered."""

from dataclasses import dataclass, field

from llmkg.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
DTYPES = ("auto", "int8", "bfloat16", "float16", "float32")


def _option(default: str, description: str) -> str:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True, slots=True)
class Settings:
    """One field for each command-line option."""

    model: str = _option(DEFAULT_MODEL, "a language model's name on the Hub, or its folder")
    dtype: str = _option("auto", f"its precision: {', '.join(DTYPES)}")
    device: str = _option("auto", "where it runs: auto, cpu, cuda, cuda:1, mps")
    preset: str = _option("default", "the search: default, tog, tog-r, or a TOML file")
    prompts: str = _option("", "a folder of templates that override the shipped ones")
    no_llm: bool = field(
        default=False, metadata={"help": "use the text encoder alone: fast, and often wrong"}
    )

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"--dtype is one of {', '.join(DTYPES)}, not {self.dtype!r}.")
