"""Read from a server's list of models what kind it is, and which model is meant."""

from contextlib import suppress
from dataclasses import dataclass

from llmkg.errors import InputError, ModelError
from llmkg.llm.adapter import other_base
from llmkg.llm.served.client import Client, Json
from llmkg.llm.served.faults import RefusedError
from llmkg.llm.served.model import Kind, Server

SHOWN = 20  # Names in an error.
_CONTEXT = ("max_model_len", "context_length", "context_window", "max_context_length")


@dataclass(frozen=True, slots=True)
class Listed:
    server: Server
    adapter: bool
    unknown: InputError | None  # What to say if a name that is not listed turns out not to work.


def find(client: Client, model: str, adapter: str = "") -> Listed:
    entries = _entries(client, required=not model)
    if adapter:
        model = _adapter(client, entries, adapter, model)
    kind = _kind(client, entries)
    bases = [name for name, entry in entries.items() if not entry.get("parent")]
    if not model and len(bases) != 1:
        raise InputError(f"Choose a model with --model. {_offer(client, bases)}")
    model, unknown = model or bases[0], None
    if kind == "Ollama" and f"{model}:latest" in entries:
        model += ":latest"
    if entries and model not in entries:
        named = client.address.hide(model)
        unknown = InputError(f"There is no model {named!r}. {_offer(client, [*entries])}")
        if kind != "OpenAI-style":  # Hosted APIs take aliases that they do not list.
            raise unknown
    entry = entries.get(model, {})
    base = entries.get(str(entry.get("parent")), entry)
    adapters = tuple(name for name, own in entries.items() if own.get("parent") == model)
    source = str(base.get("root") or model)
    server = Server(client, kind, model, _context(client, kind, base), source, adapters)
    return Listed(server, base is not entry, unknown)


def _adapter(client: Client, entries: dict[str, Json], adapter: str, model: str) -> str:
    bases = {name: str(entry["parent"]) for name, entry in entries.items() if entry.get("parent")}
    hide = client.address.hide
    if adapter not in bases:
        raise InputError(f"There is no adapter {hide(adapter)!r}. {_offer(client, [*bases])}")
    if model and model != bases[adapter]:
        raise other_base(hide(adapter), hide(bases[adapter]), hide(model))
    return adapter


def _entries(client: Client, required: bool) -> dict[str, Json]:
    """List the models, and settle whether the address lacks its /v1."""

    def read(reply: Json) -> dict[str, Json]:
        return {str(each["id"]): each for each in reply["data"] or ()}

    address, given = client.address, client.address.path
    # llama.cpp also answers without /v1, but in another dialect.
    for path in dict.fromkeys([given.removesuffix("/v1") + "/v1", given]):
        address.path = path
        try:
            return client.ask("models", read)
        except RefusedError:
            if required and path == given:
                raise
    address.path = given or "/v1"
    return {}


def _kind(client: Client, entries: dict[str, Json]) -> Kind:
    owners = {str(entry.get("owned_by")) for entry in entries.values()}
    if "vllm" in owners:
        return "vLLM"
    if "llamacpp" in owners:
        return "llama.cpp"
    # Ollama gives a model's namespace as its owner, and a tag in every name.
    if entries and all(":" in name for name in entries):
        with suppress(ModelError):
            client.ask("/api/tags", lambda reply: reply["models"])
            return "Ollama"
    return "OpenAI-style"


def _context(client: Client, kind: Kind, entry: Json) -> int | None:
    with suppress(RefusedError):
        if kind == "llama.cpp":
            return client.ask(
                "/props", lambda reply: int(reply["default_generation_settings"]["n_ctx"]) or None
            )
        if kind == "Ollama":
            client.send("/api/generate", {"model": entry["id"]})  # It is set as the model loads.
            return client.ask(
                "/api/ps",
                lambda reply: int(
                    {each["name"]: each for each in reply["models"]}[entry["id"]]["context_length"]
                ),
            )
    return next((entry[key] for key in _CONTEXT if isinstance(entry.get(key), int)), None)


def _offer(client: Client, names: list[str]) -> str:
    shown = ", ".join(ascii(client.address.hide(name)) for name in sorted(names)[:SHOWN])
    more = f" and {len(names) - SHOWN} more" * (len(names) > SHOWN)
    return f"The server at {client.address} has {shown or 'none'}{more}."
