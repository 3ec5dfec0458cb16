"""The message template, one `.po` catalog a language, and the tools that keep them in step."""
