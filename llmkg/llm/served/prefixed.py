"""Have a vLLM server run an adapter whose prompts hold vectors."""

from pathlib import Path, PurePosixPath

from llmkg.errors import InputError
from llmkg.llm.adapter import other_base
from llmkg.llm.hub import model_folder, same_model
from llmkg.llm.loading import input_embeddings, loading
from llmkg.llm.served.model import ServedModel
from llmkg.llm.served.vllm import VllmModel
from llmkg.progress import Progress


def prefixed(served: ServedModel, base: str, adapter: Path, progress: Progress) -> VllmModel:
    if not (isinstance(served, VllmModel) and served.takes_embeddings()):
        raise InputError(
            f"{served.name} cannot run the adapter {adapter}. That needs exact scores from vLLM, "
            "started with --enable-prompt-embeds. `llmkg doctor` says what is missing."
        )
    # A server may have read the model from a folder of its own, which is then named after it.
    own = PurePosixPath(base).name.casefold()
    if not any(
        same_model(base, n) or PurePosixPath(n).name.casefold() == own for n in served.names
    ):
        raise other_base(str(adapter), base, served.name)
    folder = model_folder(base, progress)
    with loading(base):
        return served.with_adapter(adapter).with_embeddings(input_embeddings(folder))
