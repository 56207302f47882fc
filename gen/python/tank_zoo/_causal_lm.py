"""Makes a language model of transformers one pure function, as tank's decoders are."""

import copy
import inspect
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
import transformers
from transformers import cache_utils

USUAL_CAPACITY = 512
USUAL_TEXT = "The quick brown fox jumps over the lazy dog, and then"
USUAL_LENGTH = 12

# A step's tokens and position, and the logits of its last token.
Step = tuple[tuple[torch.Tensor, torch.Tensor], torch.Tensor]


def load(source: str | os.PathLike[str], tokenizer: Any) -> tuple[Any, Any]:
    """The model in f32, and its own tokenizer unless another is given."""
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    return model, tokenizer or transformers.AutoTokenizer.from_pretrained(source)


def choose_capacity(model: Any, capacity: int | None) -> int:
    positions = getattr(model.config.get_text_config(decoder=True), "max_position_embeddings", 0)
    if capacity is None:
        return min(positions, USUAL_CAPACITY) if positions > 0 else USUAL_CAPACITY
    if capacity < 3:
        raise ValueError(f"the capacity must be at least 3 tokens, not {capacity}")
    if 0 < positions < capacity:
        raise ValueError(f"the capacity is {capacity}, but the model has {positions} positions")
    return capacity


def encode(
    model: Any, tokenizer: Any, prompts: Sequence[str | Sequence[int]], steps: int, capacity: int
) -> list[list[int]]:
    """The ids of each prompt. Without any, there is one: a sentence, or else seeded ids."""
    if isinstance(prompts, str):
        raise TypeError("expected a list of prompts, such as [text], not one string")
    if not 1 <= steps <= capacity:
        raise ValueError(f"steps must be from 1 to the capacity, {capacity}, not {steps}")
    vocabulary, room = model.get_input_embeddings().weight.shape[0], capacity - steps + 1
    if not prompts:
        generator = torch.Generator().manual_seed(0)
        seeded = torch.randint(vocabulary, (USUAL_LENGTH,), generator=generator).tolist()
        prompts = [(tokenizer(USUAL_TEXT).input_ids if tokenizer else seeded)[:room]]
    if not tokenizer and any(isinstance(prompt, str) for prompt in prompts):
        raise ValueError("a prompt that is text needs a tokenizer")
    encoded = [tokenizer(p).input_ids if isinstance(p, str) else [*map(int, p)] for p in prompts]
    for number, ids in enumerate(encoded, 1):
        if not 1 <= len(ids) <= room:
            raise ValueError(
                f"prompt {number} has {len(ids)} tokens, but with {steps} steps and a capacity of "
                f"{capacity} it may have from 1 to {room}"
            )
        if not all(0 <= token < vocabulary for token in ids):
            raise ValueError(f"prompt {number} has an id outside the vocabulary of {vocabulary}")
    return encoded


def stop_ids(model: Any) -> list[int]:
    ids = getattr(model.generation_config, "eos_token_id", None)
    return [] if ids is None else [ids] if isinstance(ids, int) else list(ids)


def _find_tensors(cache: Any) -> Iterator[tuple[str, dict[Any, Any], Any]]:
    """A name for each tensor of the cache, with the dictionary that holds it and its key there."""
    for k, layer in enumerate(cache.layers):
        for attribute, value in vars(layer).items():
            if isinstance(value, torch.Tensor):
                yield f"{attribute}_{k}", vars(layer), attribute
            for key, item in value.items() if isinstance(value, dict) else ():
                if isinstance(item, torch.Tensor):
                    yield f"{attribute}_{k}_{key}", value, key


@contextmanager
def _traceable(model: Any) -> Iterator[None]:
    """Settings under which the model computes the same, but never branches on its data."""
    with ExitStack() as undo:

        def replace(owner: Any, attribute: str, value: str) -> None:
            undo.callback(setattr, owner, attribute, getattr(owner, attribute))
            setattr(owner, attribute, value)

        # A mixture of experts then gathers their weights, and does not loop over the chosen ones.
        replace(model.config, "_experts_implementation", "batched_mm")
        for part in model.modules():
            # These frequencies change only past the model's positions, which no cache here reaches.
            if getattr(part, "rope_type", None) == "dynamic":
                replace(part, "rope_type", "default")
        yield


class _AttentionLayer(cache_utils.StaticLayer):  # type: ignore[no-untyped-call]
    """Keeps every token, also under a sliding window, where only the mask then slides.

    transformers' own sliding layer chooses how to write by the number of tokens so far, which
    export would fix.
    """

    def update(self, *args: Any, **kwargs: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """Selects away the values past the last token, so that a compiler need not read them."""
        keys, values = super().update(*args, **kwargs)
        is_filled = torch.arange(self.max_cache_len) < self.cumulative_length
        return keys, torch.where(is_filled[:, None], values, 0)


class _HybridLayer(  # type: ignore[no-untyped-call, misc, override]
    _AttentionLayer, cache_utils.LinearAttentionAndStaticFullAttentionLayer
):
    """The same beside a recurrent state."""


class Decoder(torch.nn.Module):
    """(input_ids, position, past) -> the last token's logits, and each tensor of the cache.

    A step writes its keys and values at its position in a static cache.
    """

    def __init__(self, model: Any, capacity: int) -> None:
        super().__init__()
        self.model, self.capacity = model, capacity
        self.keywords = inspect.signature(model.forward).parameters.keys()
        names = [k for k in ("cache", "past_key_values", "cache_params") if k in self.keywords]
        if not names:
            raise ValueError(f"{type(model).__name__} does not take a Cache of transformers")
        self.cache_keyword = names[0]

        # A cache makes its tensors at their first use. Zeros then stand for an empty one.
        self.template = self._create_cache()
        self.empty_cache = {
            name: torch.zeros_like(holder[key])
            for name, holder, key in _find_tensors(self.template)
            if not name.startswith("cumulative_length")  # The position stands for those.
        }
        # A recurrent layer loops over its tokens in Python, so their number cannot be dynamic.
        self.takes_one_token = any(name.startswith("recurrent") for name in self.empty_cache)

    def _create_cache(self) -> Any:
        cache = transformers.StaticCache(self.model.config, self.capacity)
        for k, layer in enumerate(cache.layers):
            if type(layer) in (cache_utils.StaticLayer, cache_utils.StaticSlidingWindowLayer):
                cache.layers[k] = _AttentionLayer(self.capacity)
            elif isinstance(layer, cache_utils.StaticLayer) and hasattr(layer, "number_of_states"):
                cache.layers[k] = _HybridLayer(self.capacity, layer.number_of_states)
        self._call(torch.zeros(1, 1, dtype=torch.long), cache)
        return cache

    def _recall(self, tensor: torch.Tensor, length: int) -> torch.Tensor:
        """What the model gets of a tensor of the cache, in a step of `length` tokens."""
        return tensor.clone()

    def _attention_mask(self, length: int, position: torch.Tensor) -> torch.Tensor | None:
        return None

    def _call(self, input_ids: torch.Tensor, cache: Any, **offered: Any) -> torch.Tensor:
        offered |= {"logits_to_keep": 1, "use_cache": True, self.cache_keyword: cache}
        with _traceable(self.model):
            output = self.model(input_ids, **{k: offered[k] for k in offered if k in self.keywords})
        logits: torch.Tensor = output.logits[:, -1]
        return logits

    def forward(
        self, input_ids: torch.Tensor, position: torch.Tensor, past: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        length, cache = input_ids.shape[1], copy.copy(self.template)
        cache.layers = [copy.copy(layer) for layer in cache.layers]
        for layer in cache.layers:
            vars(layer).update({k: dict(v) for k, v in vars(layer).items() if isinstance(v, dict)})
        for name, holder, key in _find_tensors(cache):
            holder[key] = self._recall(past[name], length) if name in past else position.clone()
        places, mask = torch.arange(length) + position, self._attention_mask(length, position)
        logits = self._call(input_ids, cache, position_ids=places[None], attention_mask=mask)
        tensors = {name: holder[key] for name, holder, key in _find_tensors(cache)}
        return {"logits": logits} | {name: tensors[name] for name in past}

    def export(self) -> torch.export.ExportedProgram:
        length = None if self.takes_one_token else {1: torch.export.Dim.DYNAMIC(max=self.capacity)}
        input_ids = torch.zeros(1, 2 if length else 1, dtype=torch.long)
        shapes = length, None, dict.fromkeys(self.empty_cache)
        sample = input_ids, torch.tensor(0), self.empty_cache
        return torch.export.export(self, sample, dynamic_shapes=shapes)

    def record(self, prompt: list[int], steps: int) -> list[Step]:
        """A greedy continuation, by the model as it is, with the cache that it makes itself."""
        pieces = [[token] for token in prompt] if self.takes_one_token else [prompt]
        recorded: list[Step] = []
        own, past, position = None, self.empty_cache, 0
        for k in range(len(pieces) + steps - 1):
            ids = pieces[k] if k < len(pieces) else [int(recorded[-1][1].argmax())]
            inputs = torch.tensor([ids]), torch.tensor(position)
            output = self.model(inputs[0], use_cache=True, **{self.cache_keyword: own})
            own = next(x for x in output.values() if isinstance(x, transformers.Cache))
            past = self(*inputs, past)
            self._check(past.pop("logits"), output.logits[:, -1], k)
            recorded.append((inputs, output.logits[:, -1]))
            position += len(ids)
        return recorded

    def _check(self, logits: torch.Tensor, own: torch.Tensor, step: int) -> None:
        """Refuses a model that computes something else with a static cache."""
        if not own.isfinite().all():
            raise ValueError(f"the logits of step {step} are not finite in {self.model.dtype}")
        error = float((logits.double() - own.double()).norm() / own.double().norm())
        if not error <= torch.finfo(self.model.dtype).eps ** 0.5:
            raise ValueError(
                f"{type(self.model).__name__} does not work with a cache of fixed capacity: the "
                f"logits of step {step} then differ by {error:.2g} of their size"
            )


class PaddedDecoder(Decoder):
    """For a model that takes a step's tokens to be the last in the cache, as GPT-Neo and MPT do.

    The cache is padded on the left, as in a batch, and each step moves all of it along.
    """

    SPARE = 2  # Export assumes that a dynamic size is not 0 or 1, also that of the past.

    def _create_cache(self) -> Any:
        cache = transformers.DynamicCache()
        self._call(torch.zeros(1, 1, dtype=torch.long), cache)
        for _, holder, key in _find_tensors(cache):
            holder[key] = holder[key].repeat_interleave(self.capacity + self.SPARE, -2)
        return cache

    def _recall(self, tensor: torch.Tensor, length: int) -> torch.Tensor:
        return tensor[..., length:, :]

    def _attention_mask(self, length: int, position: torch.Tensor) -> torch.Tensor:
        places = self.capacity + self.SPARE
        return (torch.arange(places) >= places - length - position).long()[None]


def convert(
    model: Any, capacity: int, prompts: Sequence[list[int]], steps: int
) -> tuple[torch.export.ExportedProgram, list[list[Step]]]:
    """The exported decoder, and the steps of each prompt."""

    def attempt(kind: type[Decoder]) -> tuple[torch.export.ExportedProgram, list[list[Step]]]:
        decoder = kind(model, capacity)
        recorded = [decoder.record(prompt, steps) for prompt in prompts]
        return decoder.export(), recorded

    try:
        return attempt(Decoder)
    except (RuntimeError, ValueError):
        with suppress(RuntimeError, ValueError):
            return attempt(PaddedDecoder)
        raise
