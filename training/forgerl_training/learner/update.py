"""One GRPO update: collect samples, then in each epoch score them and give their loss.

The loss is the mean over all terms, which are written tokens and choices, of

    -w * min(r * A, clip(r) * A) + kl * r * KL(reference) - entropy * H

`r` is the ratio of a term's probability to what it was when the update began. `w` is the ratio of
that to the probability which the sampler recorded, up to `MAX_WEIGHT`. It corrects for a sampler
that is behind, or that computes slightly otherwise.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from math import isfinite
from typing import NamedTuple

import torch
from accelerate.utils import gather_object

from forgerl_training.grpo.samples import Sample, loss_terms
from forgerl_training.hooks import Session
from forgerl_training.learner.experience import Collector, Experience

MAX_WEIGHT = 3.0


class Terms(NamedTuple):
    """A row for each sample and a column for each of its terms, padded where `mask` is 0."""

    log_probs: torch.Tensor
    entropies: torch.Tensor
    mask: torch.Tensor
    advantages: torch.Tensor
    old_log_probs: torch.Tensor
    reference_log_probs: torch.Tensor | None


@dataclass
class _Batch:
    """The samples of one forward pass, and what the first epoch found out about them."""

    samples: list[Sample]
    rows: int
    """TRL gathers tensors from all processes, so each pads to the same number of rows."""
    reference: torch.Tensor | None = None
    old: torch.Tensor | None = None
    advantages: torch.Tensor | None = None


class Updates:
    def __init__(
        self,
        session: Session,
        collector: Collector,
        weights: Sequence[torch.Tensor],
        mean_loss: Callable[[Terms], torch.Tensor],
    ) -> None:
        self._session = session
        self._collector = collector
        self._weights = weights
        self._mean_loss = mean_loss
        self._batches: list[_Batch] = []
        self.experience: Experience | None = None
        self.reference: list[torch.Tensor] = []
        """With `kl`: the trained weights as they were when the first update began."""

    def losses(self, step: int, epoch: int) -> Iterator[torch.Tensor]:
        """One for each forward pass. They sum to this process's share of an epoch's loss."""
        if epoch == 0:
            self.experience = self._collector.collect(step)
            self._session.actor.clear_cache()  # Frees the sampler's cache for the backward passes.
            self._batches = self._split(self._with_gradient(self.experience.samples))
            if self._session.config.kl:
                self._score_reference(step)
        shares = [sum(loss_terms(sample.decision) for sample in b.samples) for b in self._batches]
        assert self.experience is not None
        mine = sum(loss_terms(sample.decision) for sample in self.experience.samples)
        terms = max(1, sum(gather_object([mine])))
        gaps: list[float] = []
        for batch, share in zip(self._batches, shares, strict=True):
            log_probs, entropies, mask = self._score(batch)
            if batch.old is None:
                batch.old = log_probs.detach()
                batch.advantages = _corrected_advantages(batch.samples, batch.old, gaps)
            scored = Terms(log_probs, entropies, mask, batch.advantages, batch.old, batch.reference)
            yield self._mean_loss(scored) * share / terms
        if epoch == 0 and (gaps := gather_object(gaps)):
            gap = sum(gaps) / len(gaps)
            self.experience.row["sampler_gap"] = gap if isfinite(gap) else None

    def _with_gradient(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        """With no KL or entropy term, a sample with no advantage adds nothing, and is not scored.

        One always stays, since the loss scaler of float16 needs a backward pass at each step.
        """
        config = self._session.config
        if config.kl or config.entropy:
            return samples
        return [sample for sample in samples if sample.advantage] or samples[:1]

    def _split(self, samples: Sequence[Sample]) -> list[_Batch]:
        runs = self._session.actor.batches([sample.decision for sample in samples])
        sizes = list(zip_longest(*gather_object([[len(run) for run in runs]]), fillvalue=0))
        return [
            _Batch([samples[index] for index in run], max(size))
            for size, run in zip_longest(sizes, runs, fillvalue=())
        ]

    def _score(self, batch: _Batch) -> list[torch.Tensor]:
        """Log-probabilities, entropies and their mask."""
        actor, temperature = self._session.actor, self._session.config.temperature
        tensors = [torch.zeros(0, 1, device=actor.model.device)] * 3
        if batch.samples:
            scores = actor.score([sample.decision for sample in batch.samples], temperature)
            tensors = [scores.log_probs, scores.entropies, scores.mask]
        # The spare column is for TRL's metrics, which ignore the mask of a single column.
        padding = (0, 1, 0, batch.rows - len(batch.samples))
        return [torch.nn.functional.pad(tensor, padding) for tensor in tensors]

    def _score_reference(self, step: int) -> None:
        if step == 1:
            self.reference = [weight.detach().clone() for weight in self._weights]
        with torch.no_grad(), self._with_weights(self.reference):
            for batch in self._batches:
                batch.reference = self._score(batch)[0]

    @contextmanager
    def _with_weights(self, values: Sequence[torch.Tensor]) -> Iterator[None]:
        present = [weight.data for weight in self._weights]
        self._set_weights(values)
        try:
            yield
        finally:
            self._set_weights(present)

    def _set_weights(self, values: Sequence[torch.Tensor]) -> None:
        for weight, value in zip(self._weights, values, strict=True):
            weight.data = value
        self._session.actor.clear_cache()


def _corrected_advantages(
    samples: Sequence[Sample], old: torch.Tensor, gaps: list[float]
) -> torch.Tensor:
    """`w * A` for each term. `gaps` gets how far each recorded log-probability is from `old`."""
    found, advantages = old.cpu(), torch.zeros(old.shape)
    for row, sample in enumerate(samples):
        advantages[row] = sample.advantage
        if recorded := sample.decision.logprobs:
            gap = found[row, : len(recorded)] - torch.tensor(recorded)
            advantages[row, : len(recorded)] *= gap.exp().clamp(max=MAX_WEIGHT)
            gaps += gap.abs().tolist()
    return advantages.to(old.device)
