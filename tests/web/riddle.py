"""A task with a tool that also takes plain text, and has no oracle."""

from forgerl_envs import Done, ToolTask


class Riddle(ToolTask):
    name = "riddle"

    def setup(self, rng):
        self.number = rng.randrange(10**6)
        return "Say my number."

    def peek(self):
        return self.number

    def on_text(self, text):
        return Done(reward=text == str(self.number))
