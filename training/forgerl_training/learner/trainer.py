"""TRL's GRPOTrainer, fed by `update.py`. All use of TRL's and Trainer's private parts is here.

TRL supplies the clipped loss with its KL and entropy terms, the optimizer, mixed precision,
checkpoints and reporting. Import this module after the model is loaded: Unsloth replaces
`trl.GRPOTrainer` when it is imported.
"""

import time
from collections.abc import Sequence
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from forgerl_training.grpo.schedule import Timeline
from forgerl_training.hooks import Hook, Session, by_name
from forgerl_training.learner.experience import Collector
from forgerl_training.learner.monitor import Monitor, logs_of
from forgerl_training.learner.update import Terms, Updates
from forgerl_training.learner.warmup import Warmup

_REFERENCE = "reference.pt"


class ForgeTrainer(GRPOTrainer):  # type: ignore[misc]
    def __init__(
        self, session: Session, hooks: Sequence[Hook], collector: Collector, monitor: Monitor
    ) -> None:
        self._session, self._hooks, self._monitor = session, hooks, monitor
        self._timeline = Timeline(session.config)
        self._saved_at = time.monotonic()
        super().__init__(
            model=session.actor.model,
            processing_class=session.actor.tokenizer,
            args=_arguments(session, self._timeline),
            # TRL insists on these two. The server poses the problems and pays the rewards.
            reward_funcs=_unused_reward,
            train_dataset=Dataset.from_dict({"prompt": [""]}),
            callbacks=[_Events(self)],
        )
        self.remove_callback(PrinterCallback)
        # Given `beta` at construction, TRL would copy the adapter as it is before the warm-up.
        self.beta = session.config.kl
        self._weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        for weight in self._weights:
            # TRL 1.15 casts QLoRA adapters to bfloat16, which fp16 training cannot unscale.
            weight.data = weight.data.float()
        self._warmup = Warmup(session)
        self._updates = Updates(session, collector, self._weights, self._clipped_loss)

    def get_train_dataloader(self) -> Any:
        return torch.utils.data.DataLoader([{}] * self._timeline.total, batch_size=None)

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        """Leave the gradient of one optimizer step, summed over all processes, in the weights."""
        self.model.train()
        taken = self.state.global_step
        # A scheduler would miss the steps that fp16's loss scaler skips, and resume at old rates.
        for group in self.optimizer.param_groups:
            group["lr"] = self._timeline.rate(taken)
        if taken < self._timeline.supervised:
            losses = self._warmup.losses(taken)
        else:
            if taken == self._timeline.supervised:
                # Adam's moments describe the supervised loss, whose gradients are of another size.
                self.optimizer.state.clear()
            finished, epoch = self._timeline.position(taken)
            losses = self._updates.losses(finished + 1, epoch)
        total = torch.zeros((), device=self.args.device)
        for loss in losses:
            if loss.requires_grad:
                self.accelerator.backward(loss)
            total += loss.detach()
        for weight in self._weights:
            # Processes make different numbers of passes, which DistributedDataParallel forbids.
            gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self.accelerator.reduce(gradient, "sum")
        return total * self._session.processes

    def _clipped_loss(self, terms: Terms) -> torch.Tensor:
        inputs = {
            "prompt_ids": terms.mask[:, :0],
            "prompt_mask": terms.mask[:, :0],
            "completion_ids": terms.mask,
            "completion_mask": terms.mask,
            "advantages": terms.advantages,
            "old_per_token_logps": terms.old_log_probs,
            "ref_per_token_logps": terms.reference_log_probs,
        }
        # `compute_loss` would not do: Unsloth's runs the model itself, on all of the vocabulary.
        return self._compute_loss((terms.log_probs, terms.entropies), inputs)

    def _get_per_token_logps_and_entropies(self, scored: Any, *_: Any, **__: Any) -> Any:
        """`_compute_loss` hands its first argument on to here, in place of a model."""
        return (*scored, None)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" not in logs:
            return
        taken, experience = self.state.global_step, self._updates.experience
        logs["learning_rate"] = self._timeline.rate(taken - 1)
        if experience is not None:
            logs |= {name: v for name, v in experience.row.items() if isinstance(v, int | float)}
        super().log(logs, start_time)
        if experience is None:
            due = self._monitor.after_warmup_step(taken, logs, self._warmup.server_seconds)
        else:
            due = self._monitor.after_epoch(taken, logs, experience)
        # A checkpoint holds no samples, so it can only be made between two updates.
        between_updates = self._timeline.position(taken)[1] == 0
        if self._session.stopping or self._monitor.problem:
            due = self.control.should_training_stop = between_updates
        late = time.monotonic() - self._saved_at > 60 * self._session.config.save_minutes
        self.control.should_save = (any(gather_object([late])) and between_updates) or due

    def save_now(self) -> None:
        last = self._session.folder.last_checkpoint()
        if last is None or last.name != f"checkpoint-{self.state.global_step}":
            self._save_checkpoint(self.model, None)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        super()._save_checkpoint(model, trial)
        self._saved_at = time.monotonic()
        self.accelerator.wait_for_everyone()
        if self._session.is_main:
            folder = self._session.folder
            checkpoint = folder.checkpoints / f"checkpoint-{self.state.global_step}"
            torch.save(self._updates.reference, checkpoint / _REFERENCE)
            state = {
                "step": self._timeline.position(self.state.global_step)[0],
                "optimizer_steps": self.state.global_step,
                "hooks": {name: hook.state() for name, hook in by_name(self._hooks).items()},
            }
            folder.seal(checkpoint, state, logs_of(self._hooks))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is not None:
            self._updates.reference = torch.load(f"{checkpoint}/{_REFERENCE}", self.args.device)


class _Events(TrainerCallback):  # type: ignore[misc]
    def __init__(self, trainer: ForgeTrainer) -> None:
        self._trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._trainer._monitor.start(state.global_step)

    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        """Skip a step that would spoil the weights. Under fp16, the loss scaler does that."""
        trainer = self._trainer
        finite = torch.stack([weight.grad.isfinite().all() for weight in trainer._weights]).all()
        if trainer.accelerator.scaler is None and not finite:
            trainer.model.zero_grad(set_to_none=True)

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._trainer._session.actor.clear_cache()


def _unused_reward(**_: Any) -> list[float]:
    raise AssertionError("Rewards come from the server.")


def _arguments(session: Session, timeline: Timeline) -> Any:
    """Unsloth changes TRL's defaults, so everything that matters is stated."""
    config = session.config
    cuda = config.device == "cuda"
    return GRPOConfig(
        output_dir=str(session.folder.checkpoints),
        run_name=session.folder.path.name,
        seed=config.seed,
        max_steps=timeline.total,
        use_cpu=config.device == "cpu",
        fp16=cuda and config.precision == "float16",
        bf16=cuda and config.precision == "bfloat16",
        gradient_checkpointing=cuda and config.lora.tokens == "all",
        num_generations=config.group_size,
        per_device_train_batch_size=config.group_size,
        gradient_accumulation_steps=1,
        auto_find_batch_size=False,
        optim="adamw_torch",
        learning_rate=config.learning_rate,
        lr_scheduler_type="constant",
        adam_beta1=0.9,
        adam_beta2=0.99,
        weight_decay=0.0,
        max_grad_norm=config.max_grad_norm,
        loss_type="bnpo",
        importance_sampling_level="token",
        epsilon=config.clip,
        epsilon_high=config.clip,
        delta=None,
        beta=0.0,
        use_bias_correction_kl=True,
        entropy_coef=config.entropy,
        top_entropy_quantile=1.0,
        router_aux_loss_coef=0.0,
        disable_dropout=True,
        use_vllm=False,
        torch_empty_cache_steps=None,
        ignore_data_skip=True,
        logging_steps=1,
        logging_nan_inf_filter=False,
        log_completions=False,
        report_to=config.report_to,
        disable_tqdm=True,
        save_strategy="no",
        save_total_limit=None,  # `RunFolder.seal` removes the old ones.
    )
