"""A conversation as tokens, framed by the model's own chat template.

The trainer, `hf:` policies and the adapters all use this. It takes a transformers tokenizer, and
imports neither transformers nor torch itself.
"""

from forgerl.chat.conversation import Chat
from forgerl.chat.template import TemplateFailure, Tokens

__all__ = ["Chat", "TemplateFailure", "Tokens"]
